"""Writing a result folder: results.json, the predictions, the model, tables and figures."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurosieve.interfaces.files import write_json
from neurosieve.interfaces.learning import figures
from neurosieve.interfaces.learning.methods_text import describe_analysis
from neurosieve.interfaces.learning.model_file import MODEL_FILE, save_model
from neurosieve.interfaces.learning.reading import (
    FORMAT_VERSION,
    comparison_table,
    read_predictions,
    read_results,
)
from neurosieve.interfaces.learning.stability import write_stability
from neurosieve.interfaces.participants import ID_COLUMNS, Exclusion
from neurosieve.interfaces.tables import write_table
from neurosieve.methods.stats.tables import demographics
from neurosieve.methods.validation.cohort import Cohort
from neurosieve.methods.validation.evaluation import Evaluation
from neurosieve.methods.validation.sample import encode, site_names
from neurosieve.methods.validation.settings import LearningSettings
from neurosieve.methods.validation.trained import Schema, TrainedModel, binding, predicted

RESULT_ENTRIES = (
    "figures",
    "tables",
    "maps",
    "predictions.tsv",
    MODEL_FILE,
    "report.html",
    "results.json",
)
_LIBRARIES = ("neurosieve", "numpy", "scipy", "scikit-learn", "numba")


@dataclass(frozen=True)
class Origin:
    """What happened before the cohort was formed."""

    exclusions: list[Exclusion]
    excluded_columns: dict[str, str]
    methods_text: str
    simulated: bool
    provenance: dict[str, Any]
    template: Path | None


def write_results(
    folder: Path, cohort: Cohort, settings: LearningSettings, found: Evaluation, origin: Origin
) -> None:
    """results.json comes last, so a folder that has it is whole."""
    results = _results(cohort, settings, found, origin)
    predictions = _predictions(cohort, found)
    write_table(folder / "predictions.tsv", predictions)
    save_model(folder / MODEL_FILE, _model(cohort, settings, found, origin))

    limits = pd.DataFrame(results["intervals"], index=["low", "high"]).T
    metrics = pd.concat([pd.Series(results["metrics"], name="value"), limits], axis=1)
    metrics["p"] = pd.Series(results["p_values"], dtype=float)
    tables = {
        "cohort": _cohort_table(cohort, settings),
        "exclusions": pd.DataFrame(results["exclusions"]),
        "metrics": metrics.reset_index(names="metric"),
        "permutations": found.null,
    }
    pictures = folder / "figures"
    if cohort.sample.continuous:
        figures.save_predicted(pictures / "predicted.png", predictions, cohort.target.column)
    else:
        tables["confusion"] = _confusion(predictions, cohort)
        tables["roc"] = figures.roc_points(predictions, cohort.target.positive)
        figures.save_performance(
            pictures / "performance.png", tables["roc"], tables["confusion"], results["metrics"]
        )
    if len(found.null):
        test = results["permutations"]
        observed = results["metrics"][test["statistic"]]
        figures.save_null(pictures / "permutations.png", found.null[test["statistic"]], observed)
    for name, table in tables.items():
        if len(table):
            write_table(folder / "tables" / f"{name}.tsv", table)
    write_stability(folder, cohort.sample.features, found.selected, found.weights)
    write_json(folder / "results.json", results)


def write_comparison(folder: Path, models: Mapping[str, Path]) -> None:
    """Add the other models' figures to the main model's folder."""
    write_table(folder / "tables" / "comparison.tsv", comparison_table(models))
    results = read_results(folder)
    if results["positive"]:
        curves = {
            name: figures.roc_points(read_predictions(path), results["positive"])
            for name, path in models.items()
        }
        figures.save_curves(folder / "figures" / "comparison.png", curves)
    results["comparison"] = {
        name: {"folder": path.relative_to(folder), "metrics": read_results(path)["metrics"]}
        for name, path in models.items()
    }
    write_json(folder / "results.json", results)


def _results(
    cohort: Cohort, settings: LearningSettings, found: Evaluation, origin: Origin
) -> dict[str, Any]:
    target, ids = cohort.target, cohort.rows["participant_id"]
    sizes = {
        name: ids[cohort.sample.target == side].nunique()
        for side, name in enumerate(target.classes)
    }
    exclusions = {tuple(one.items()): one for one in (*origin.exclusions, *cohort.exclusions)}
    return {
        "format_version": FORMAT_VERSION,
        "model": settings.model,
        "task": "regression" if target.continuous else "classification",
        "simulated": origin.simulated,
        "target": target.column,
        "positive": target.positive or None,
        "negative": target.negative or None,
        "n": ids.nunique(),
        "n_scans": len(ids),
        "groups": sizes,
        **found.summary,
        "covariates": list(cohort.covariates),
        "exclusions": list(exclusions.values()),
        "excluded_columns": origin.excluded_columns | cohort.excluded_columns,
        "features": [
            {"kind": one.kind, **binding(one.provenance)} for one in cohort.sample.features
        ],
        "methods": [
            *filter(None, [origin.methods_text]),
            describe_analysis(cohort, settings, found),
        ],
        "settings": settings.model_dump(mode="json"),
        "seed": settings.seed,
        "versions": {name: version(name) for name in _LIBRARIES},
    }


def _predictions(cohort: Cohort, found: Evaluation) -> pd.DataFrame:
    classes = cohort.target.classes
    table = cohort.rows.filter(ID_COLUMNS).assign(truth=predicted(cohort.sample.target, classes))
    repeats = [
        table.assign(predicted=predicted(scores, classes), score=scores, repeat=repeat)
        for repeat, scores in enumerate(found.scores, start=1)
    ]
    return pd.concat(repeats) if len(repeats) > 1 else repeats[0].drop(columns="repeat")


def _model(
    cohort: Cohort, settings: LearningSettings, found: Evaluation, origin: Origin
) -> TrainedModel:
    harmonised = settings.harmonisation != "none"
    # Covariates that only entered the screening are not asked of new people.
    covariates = cohort.covariates if harmonised or settings.regress_covariates else {}
    return TrainedModel(
        found.model,
        tuple(map(Schema.of, cohort.sample.features)),
        cohort.target.column,
        cohort.target.classes,
        covariates,
        tuple(site_names(cohort.rows)) if harmonised else (),
        origin.provenance
        | {"learning": settings.model_dump(mode="json"), "simulated": origin.simulated},
        np.fromfile(origin.template, np.uint8) if origin.template else None,
        Schema.of(encode(cohort.rows, covariates)) if covariates else None,
    )


def _cohort_table(cohort: Cohort, settings: LearningSettings) -> pd.DataFrame:
    first = ~cohort.rows["participant_id"].duplicated().to_numpy()
    rows, target = cohort.rows[first], cohort.target
    columns = [*cohort.confounds, *cohort.covariates, *settings.baseline_columns]
    if "education" in rows and rows["education"].notna().any() and target.column != "education":
        rows = rows.replace({"education": [np.inf, -np.inf]}, np.nan)
        columns.append("education")
    if "sex" in rows:
        rows = rows.assign(sex=rows["sex"].astype("category"))
    if cohort.sample.site_count > 1:
        rows = rows.assign(site=rows["site"].astype("category"))
        columns.append("site")
    if target.continuous:
        everyone = ["Everyone"] * len(rows)
        table = demographics(rows, everyone, list(dict.fromkeys([target.column, *columns])))
        return table.drop(columns=["test", "statistic", "p"])
    groups = pd.Categorical.from_codes(cohort.sample.target[first], target.classes)
    return demographics(rows, groups, list(dict.fromkeys(columns)))


def _confusion(predictions: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
    classes = np.array(cohort.target.classes[::-1], dtype=object)
    truth, guess = (predictions[[name]].to_numpy() == classes for name in ("truth", "predicted"))
    counts = pd.DataFrame(truth.T.astype(int) @ guess, columns="predicted " + classes)
    return pd.concat([pd.Series(classes, name="truth"), counts], axis=1)
