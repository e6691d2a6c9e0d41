"""What an analysis runs beside its main cross-validation, and what it all comes to."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from neurosieve.methods.errors import InputError
from neurosieve.methods.features import FeatureSet
from neurosieve.methods.images import Array
from neurosieve.methods.validation.cohort import Cohort
from neurosieve.methods.validation.metrics import gain, intervals, measure, permutation_p
from neurosieve.methods.validation.procedure import BASELINE, Procedure
from neurosieve.methods.validation.runner import Runner
from neurosieve.methods.validation.sample import Sample, coding_of, encode
from neurosieve.methods.validation.screening import Screen
from neurosieve.methods.validation.settings import LearningSettings
from neurosieve.methods.validation.splits import can_be_trained, fitting_seed, train_and_test
from neurosieve.methods.validation.trial import FOLD_FACTS, Piece, Store, Trial

BASELINE_FOLDS = {"cv": "kfold", "folds": 10, "repeats": 5}


@dataclass(frozen=True)
class Evaluation:
    summary: dict[str, Any]
    """Metrics, intervals, p-values, baselines and screening, as results.json has them."""
    scores: Array
    """Out-of-fold, repeats x rows."""
    null: pd.DataFrame
    """The metrics of each permutation."""
    selected: list[Array]
    """For each feature set, the share of the folds whose model used each column."""
    weights: list[Array]
    """For each feature set, absolute weights or importances, summed over the folds."""
    model: Procedure
    """Fitted to everyone."""


def plan_trials(cohort: Cohort, settings: LearningSettings) -> dict[str, Trial]:
    sample = cohort.sample
    if not can_be_trained(sample, settings):
        raise InputError(
            f"With cv={settings.cv}, {cohort.target.column} has a single value in some training"
            " fold, so nothing could be learnt there. Does one site hold a whole group?"
        )
    trials = [Trial("nested", sample, settings, settings.permutations)]
    by_site = settings.model_copy(update={"cv": "site"})
    if sample.site_count > 1 and settings.cv != "site" and can_be_trained(sample, by_site):
        trials.append(Trial("leave_site_out", sample, by_site))
    for name, columns in _baseline_columns(cohort, settings).items():
        alone = sample.of_columns(_encoded(cohort, columns))
        folds = settings.model_dump(include={"cv", "folds", "repeats", "seed"})
        # Leaving one person out tilts a matched confound against that person, down to 0% right.
        if (settings.cv == "loo" and not sample.continuous) or name == settings.cv == "site":
            folds |= BASELINE_FOLDS
        trials.append(Trial(name, alone, BASELINE.model_copy(update=folds), cheap=True))
    if settings.baseline_columns and sample.continuous:
        offset = _encoded(cohort, settings.baseline_columns)
        trials.append(Trial("combined", replace(sample, offset=offset), settings))
    if settings.as_published:
        shuffles = settings.published_shuffles
        trials.append(Trial("as_published", sample, settings, shuffles, as_published=True))
    return {trial.name: trial for trial in trials}


def _baseline_columns(cohort: Cohort, settings: LearningSettings) -> dict[str, tuple[str, ...]]:
    candidates = {
        "confounds": cohort.confounds,
        "site": ("site",) if cohort.sample.site_count > 1 else (),
        "columns": settings.baseline_columns,
    }
    return {name: columns for name, columns in candidates.items() if columns}


def _encoded(cohort: Cohort, columns: tuple[str, ...]) -> FeatureSet:
    return encode(cohort.rows, coding_of(cohort.rows, columns))


def pieces_of(trials: dict[str, Trial]) -> list[Piece]:
    return [piece for trial in trials.values() for piece in trial.pieces()]


def evaluate(
    cohort: Cohort, settings: LearningSettings, runner: Runner | None = None
) -> Evaluation:
    """Cross-validate `settings.model`, with its permutations and baselines."""
    runner, sample = runner or Runner(), cohort.sample
    trials = plan_trials(cohort, settings)
    runner.run(pieces_of(trials))
    store, main = runner.store, trials["nested"]
    outcomes = main.outcomes(store)
    scores = next(outcomes)[1]
    null = pd.DataFrame([measure(*outcome, sample.continuous) for outcome in outcomes])

    summary = _performance(sample, scores, settings.seed)
    count = main.fold_count // len(scores)
    summary["folds"] = {"cv": settings.cv, "count": count, "repeats": len(scores)}
    summary |= _significance(summary["metrics"], null, sample, settings)
    others = {
        name: next(trial.outcomes(store))[1] for name, trial in trials.items() if trial is not main
    }
    summary["baselines"] = _baselines(cohort, main, {"nested": scores, **others})
    if "leave_site_out" in others:
        summary["leave_site_out"] = _performance(sample, others["leave_site_out"], settings.seed)
    summary["notes"] = list(cohort.notes)
    if sample.site_count > 1 and settings.cv != "site" and "leave_site_out" not in others:
        summary["notes"].append(
            "Leave-site-out was not possible: without one of the sites, the target has one value."
        )
    if "as_published" in trials:
        summary["as_published"] = _as_published(trials["as_published"], store)

    summary["screening"], selected, weights = _choices(main, main.trainer.screens, store)
    seed = fitting_seed(settings.seed, 0, main.fold_count)
    model = main.trainer.fit(sample.target, np.arange(len(sample.target)), seed)
    return Evaluation(summary, scores, null, selected, weights, model)


def _performance(sample: Sample, scores: Array, seed: int) -> dict[str, Any]:
    return {
        "metrics": measure(sample.target, scores, sample.continuous),
        "intervals": intervals(sample.target, scores, sample.people, sample.continuous, seed),
    }


def _significance(
    metrics: dict[str, float], null: pd.DataFrame, sample: Sample, settings: LearningSettings
) -> dict[str, Any]:
    p_values = {
        name: permutation_p(metrics[name], null[name].to_numpy(), name in ("mse", "mae"))
        for name in null.columns.difference(["sensitivity", "specificity"], sort=False)
    }
    statistic = "mse" if sample.continuous else settings.statistic
    test = {"count": len(null), "statistic": statistic, "p": p_values.get(statistic)}
    return {"p_values": p_values, "permutations": test | {"within_site": sample.site_count > 1}}


def _baselines(cohort: Cohort, main: Trial, scores: dict[str, Array]) -> dict[str, Any]:
    sample, seed = cohort.sample, main.settings.seed
    columns = _baseline_columns(cohort, main.settings)
    if sample.continuous:
        columns, scores = {"mean": (), **columns}, {"mean": _training_means(main), **scores}
    baselines = {}
    for name, names in columns.items():
        baseline = {"columns": names, **_performance(sample, scores[name], seed)}
        rival = scores["nested"]
        if name == "columns" and "combined" in scores:
            rival = scores["combined"]
            baseline["with_features"] = _performance(sample, rival, seed)
        if name == "mean":
            # A fold's mean falls as the held-out values rise, so its r is negative by construction.
            del baseline["metrics"]["r"], baseline["intervals"]["r"]
        baseline["gain"] = gain(
            sample.target, rival, scores[name], sample.people, sample.continuous, seed
        )
        baselines[name] = baseline
    return baselines


def _training_means(trial: Trial) -> Array:
    target, assignment = trial.draw(0)
    trains = (train_and_test(trial.sample, assignment, f)[0] for f in range(trial.fold_count))
    return np.array([target[train].mean() for train in trains])[assignment]


def _as_published(trial: Trial, store: Store) -> dict[str, Any]:
    true, *rest = (measure(*outcome, trial.sample.continuous) for outcome in trial.outcomes(store))
    shuffled = pd.DataFrame(rest)
    return {
        "metrics": true,
        "selected": int(store[trial.pieces()[0].name]["selected"]),
        "shuffled": shuffled.mean().to_dict(),
        "shuffled_range": {name: [column.min(), column.max()] for name, column in shuffled.items()},
        "shuffles": len(shuffled),
    }


def _choices(
    trial: Trial, screens: list[Screen], store: Store
) -> tuple[list[dict[str, Any]], list[Array], list[Array]]:
    """What screening and selection did in the folds of the true target."""
    stored = [store[piece.name] for piece in trial.pieces() if piece.draws == range(1)]
    ends = np.cumsum([screen.width for screen in screens])
    sums = np.zeros((2, ends[-1]))
    for arrays in stored:
        sums[:, arrays["columns"]] += arrays["sums"]
    facts = np.concatenate([arrays["facts"] for arrays in stored])
    stacking = np.concatenate([arrays["stacking"] for arrays in stored])
    summaries = []
    for index, screen in enumerate(screens):
        folds = pd.DataFrame(facts[:, index], columns=FOLD_FACTS)
        summaries.append(
            {
                "method": screen.method,
                "columns": screen.width,
                "keep": screen.keep,
                "folds": len(folds),
                "fallbacks": int(folds["fell_back"].sum()),
                "capped": int(folds["capped"].sum()),
                "median_screened": folds["screened"].median(),
                "median_selected": folds["selected"].median(),
                "median_C": float(np.median(folds["C"])),
                "stacking_weight": stacking[:, index].mean(),
            }
        )
    return summaries, np.split(sums[0] / len(facts), ends[:-1]), np.split(sums[1], ends[:-1])
