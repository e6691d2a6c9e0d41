"""The cohort stages that every study ends with: features, analyses and a report."""

from collections.abc import Mapping, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any

import pandas as pd

from neurosieve.interfaces.participants import find_column, match_rows
from neurosieve.methods.validation.settings import LearningSettings
from neurosieve.methods.validation.targets import resolve_target
from neurosieve.pipelines.inputs.dataset import Session
from neurosieve.pipelines.stages.fingerprint import Fingerprints
from neurosieve.pipelines.stages.stage import Job, Stage
from neurosieve.pipelines.studies.context import Context, Contrast
from neurosieve.pipelines.studies.recipe import TEMPLATE_SETTINGS, measuring_settings

MEASURED_COVARIATES = ("tiv_ml", "tbv_ml", "mean_fd")


def cohort_rows(job: Job, sessions: Sequence[Session]) -> list[dict[str, Any]]:
    """Each session's IDs, with the covariates that the stages upstream measured."""
    rows: dict[Session, dict[str, Any]] = {session: dict(session.ids) for session in sessions}
    for stage in job.stage.upstream:
        for session in rows.keys() & set(stage.sessions or ()):
            rows[session] |= job.finished[stage.name, session].outputs.get("covariates", {})
    return list(rows.values())


def exclusions(context: Context, job: Job) -> dict[str, str]:
    """By participant: why a person of the dataset is missing from what this job is given."""
    lost = job.exclusions
    given = {session for stage in job.stage.upstream for session in stage.sessions or ()}
    present = {session.participant_id for session in given - lost.keys()}
    reasons = {s.participant_id: "No scan for this study." for s in context.sessions}
    for name, why in context.exclusion_list.items():
        if (person := name.partition("_")[0]) in reasons:
            reasons[person] = f"No scan for this study, without {name}. {why}"
    for causes in (context.left_out, lost):
        reasons |= {session.participant_id: why for session, why in reversed(causes.items())}
    return {person: why for person, why in reasons.items() if person not in present}


def gather_stage(
    context: Context,
    name: str,
    source: Stage,
    provenance: Mapping[str, Any],
    field: str = "features",
) -> Stage:
    """`group/features/<name>.tsv`, from the sessions' tables. Its output is `features`."""

    def inputs(job: Job) -> dict[str, Any]:
        each = job.each(source)
        tables = [outputs[field] for outputs in each.values()]
        return feature_inputs(context, name, provenance, job, list(each)) | {"tables": tables}

    return Stage(
        context.tagged(f"features-{name}"),
        f"Gathering {name} features",
        "neurosieve.workflows.cohort:init_gather_wf",
        inputs,
        needs=[source],
        folder="group/features",
        gathers=True,
    )


def stack_stage(
    context: Context,
    name: str,
    source: Stage,
    provenance: Mapping[str, Any],
    channels: Mapping[str, str],
    threshold: float = 0.0,
) -> Stage:
    """`group/features/<name>.npy`, a voxel set; `channels` names the source's field for each map.

    It keeps the voxels whose mean magnitude passes `threshold`. Its output is `features`.
    """

    def inputs(job: Job) -> dict[str, Any]:
        each = job.each(source)
        images = {
            channel: [outputs[field] for outputs in each.values()]
            for channel, field in channels.items()
        }
        shared = feature_inputs(context, name, provenance, job, list(each))
        return shared | {"images": images, "threshold": threshold}

    return Stage(
        context.tagged(f"features-{name}"),
        f"Stacking {name} maps",
        "neurosieve.workflows.cohort:init_stack_wf",
        inputs,
        needs=[source],
        folder="group/features",
    )


def feature_inputs(
    context: Context, name: str, provenance: Mapping[str, Any], job: Job, sessions: list[Session]
) -> dict[str, Any]:
    made: dict[str, Any] = {"MeasuredWith": measuring_settings(context.settings)}
    if context.settings.preset in TEMPLATE_SETTINGS:
        template = _template(context, job)
        made["Template"] = Fingerprints({}).file(template)[:12] if template else "mni"
    if context.dataset.simulated:
        made["Simulated"] = True
    return {
        "stem": context.tagged(name),
        "rows": cohort_rows(job, sessions),
        "provenance": {"Engine": context.engine, **provenance, **made},
    }


def contrast_inputs(context: Context, contrast: Contrast | None = None) -> dict[str, Any]:
    """`participants`, `target`, `positive` and `negative`, as cohort workflows take them."""
    contrast = context.chosen_contrast(contrast)
    return {
        "participants": context.dataset.participants,
        "target": find_column(context.participants, contrast.target),
        "positive": contrast.positive or None,
        "negative": contrast.negative or None,
    }


def analysis_stage(
    context: Context,
    features: Sequence[Stage],
    name: str = "",
    *,
    title: str = "",
    contrast: Contrast | None = None,
    participants: Stage | None = None,
    **changes: Any,
) -> Stage:
    """A validated model of these feature stages: the study's main result, or else `name`d.

    `changes` replace learning settings. A `participants` stage gives a table, as its output of
    that name, in place of the dataset's. Its output is `results`.
    """
    settings = LearningSettings.model_validate(dict(context.settings.learning) | changes)
    contrast = context.chosen_contrast(contrast)
    if participants is None:
        _check_columns(context, contrast, settings)

    def inputs(job: Job) -> dict[str, Any]:
        if participants is None:
            labels = contrast_inputs(context, contrast)
        else:
            table = job.outputs(participants)["participants"]
            labels = {"participants": table, "target": contrast.target}
        recipe = context.settings.model_dump(mode="json", exclude={"learning", "stats", "exclude"})
        return labels | {
            "features": [job.outputs(stage)["features"] for stage in features],
            "continuous": contrast.continuous,
            "exclusions": exclusions(context, job),
            "methods_text": job.methods,
            "simulated": context.dataset.simulated,
            "title": f"{context.settings.title}: {title or name}"
            if name
            else context.settings.title,
            "report": bool(name),
            "template": _template(context, job),
            "provenance": {"study": recipe, "feature_stages": [stage.name for stage in features]},
        }

    return Stage(
        ".".join(filter(None, [context.name, name or "main"])),
        title or name or f"{context.name} ({settings.model})",
        "neurosieve.workflows.learning:init_analysis_wf",
        inputs,
        settings,
        needs=[*features, *([participants] if participants else [])],
        folder=f"{context.folder}/{name}",
        minutes=240,
        parallel=True,
        shardable=not name or settings.permutations > 0,
    )


def _template(context: Context, job: Job) -> Path | None:
    """The study template that the features were made with; the saved model takes a copy."""
    key = TEMPLATE_SETTINGS.get(context.settings.preset)
    if key and isinstance(given := attrgetter(key)(context.settings), Path):
        return given
    outputs = (job.outputs(stage) for stage in job.stage.upstream if stage.sessions is None)
    return next((each["template"] for each in outputs if key and "template" in each), None)


def scanned_participants(context: Context) -> pd.DataFrame:
    """The rows of the participants table that have a selected session."""
    table = context.participants
    positions = match_rows(pd.DataFrame([session.ids for session in context.sessions]), table)
    return table.iloc[sorted(set(positions) - {-1})]


def _check_columns(context: Context, contrast: Contrast, settings: LearningSettings) -> None:
    """Refuse a wrong target or covariate now, not after the scans have been processed."""
    scanned = scanned_participants(context)
    resolve_target(
        scanned,
        find_column(scanned, contrast.target),
        contrast.positive or None,
        contrast.negative or None,
        continuous=contrast.continuous,
    )
    for covariate in set(settings.covariates) - set(MEASURED_COVARIATES):
        find_column(scanned, covariate)


def report_stage(
    context: Context, analyses: Sequence[Stage], findings: Sequence[Stage] = ()
) -> Stage:
    """The study's report.html. The main analysis comes first.

    Each findings stage has the output `sections`, a file from `save_sections`.
    """

    def inputs(job: Job) -> dict[str, Any]:
        return {
            "title": context.settings.title,
            "results": {stage.title: job.outputs(stage)["results"] for stage in analyses},
            "findings": [job.outputs(stage)["sections"] for stage in findings],
        }

    return Stage(
        f"{context.name}.report",
        f"Writing the {context.name} report",
        "neurosieve.workflows.report:init_report_wf",
        inputs,
        needs=[*analyses, *findings],
        folder=context.folder,
    )
