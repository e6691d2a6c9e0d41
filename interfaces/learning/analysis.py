"""One analysis from end to end: the cohort, each model's validation, and the result folder."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from neurosieve.interfaces.files import write_text
from neurosieve.interfaces.learning.checkpoints import Checkpoints
from neurosieve.interfaces.learning.inputs import Inputs
from neurosieve.interfaces.learning.results import Origin, write_comparison, write_results
from neurosieve.interfaces.learning.sections import result_sections
from neurosieve.interfaces.reports.page import render_page
from neurosieve.methods.errors import InputError, listed
from neurosieve.methods.validation.cohort import make_cohort
from neurosieve.methods.validation.evaluation import evaluate, pieces_of, plan_trials
from neurosieve.methods.validation.models import check_models
from neurosieve.methods.validation.runner import Progress, Runner
from neurosieve.methods.validation.settings import LearningSettings
from neurosieve.methods.validation.targets import Labels
from neurosieve.methods.validation.trial import Store


@dataclass(frozen=True)
class Analysis:
    """What is predicted, and what the result should say about where its features came from."""

    target: str
    positive: Labels = None
    negative: Labels = None
    continuous: bool = False
    title: str = ""
    methods_text: str = ""
    simulated: bool = False
    report: bool = True
    provenance: dict[str, Any] = field(default_factory=dict)
    template: Path | None = None


def run_analysis(
    inputs: Inputs,
    analysis: Analysis,
    settings: LearningSettings,
    output_dir: Path,
    *,
    nprocs: int = 1,
    checkpoint_dir: Path | None = None,
    shard: tuple[int, int] | None = None,
    progress: Progress | None = None,
) -> Path | None:
    """Write the result folder and return its results.json. Further models get sub-folders.

    Shard (i, n), with i from 0, only leaves its share of the work in `checkpoint_dir`.
    """
    if shard and (checkpoint_dir is None or not 0 <= shard[0] < shard[1]):
        raise ValueError("A shard is (i, n) with 0 <= i < n, and needs a checkpoint folder.")
    check_models(settings, analysis.continuous)
    target = inputs.claim(analysis.target, "is the target")
    claimed = {
        key: tuple(inputs.claim(name, "is a covariate") for name in getattr(settings, key))
        for key in ("covariates", "baseline_columns")
    }
    for name in settings.optional_covariates:
        inputs.claim_if_present(name, "is a covariate")
    for pattern in settings.ignore_columns:
        inputs.ignore(pattern)
    claimed["keep_columns"] = tuple(map(inputs.spelling, settings.keep_columns))
    settings = settings.model_copy(update=claimed)
    if differing := inputs.disagreements(target):
        raise InputError(f"The tables disagree on {target}: {listed(differing, 5)}.")
    cohort = make_cohort(
        inputs.features,
        target,
        settings,
        analysis.positive,
        analysis.negative,
        continuous=analysis.continuous,
    )
    cohort.notes.extend(dict.fromkeys(inputs.notes))
    cohort.notes.extend(
        f"The tables disagree on {name}: {listed(differing, 5)}. The participants table counts,"
        " or else the first."
        for name in dict.fromkeys([*cohort.covariates, *cohort.confounds, "site"])
        if (differing := inputs.disagreements(name))
    )
    origin = Origin(
        inputs.exclusions,
        inputs.excluded_columns,
        analysis.methods_text,
        analysis.simulated or inputs.simulated,
        analysis.provenance,
        analysis.template,
    )

    folders = {name: output_dir / name for name in settings.models} | {settings.model: output_dir}
    for name, folder in folders.items():
        own = settings.model_copy(update={"model": name, "compare": ()})
        trials = plan_trials(cohort, own)
        store: Store = Checkpoints(checkpoint_dir, trials.values()) if checkpoint_dir else {}
        runner = Runner(nprocs, store, progress)
        if shard:
            runner.run(pieces_of(trials)[shard[0] :: shard[1]])
        else:
            write_results(folder, cohort, own, evaluate(cohort, own, runner), origin)
    if shard:
        return None
    if len(folders) > 1:
        write_comparison(output_dir, dict(folders.items()))
    for name, folder in folders.items():
        if analysis.report or folder != output_dir:
            title = analysis.title or f"Predicting {target}"
            write_text(folder / "report.html", render_page(title, result_sections(folder), name))
    return output_dir / "results.json"
