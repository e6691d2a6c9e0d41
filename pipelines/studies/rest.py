"""The resting-state study: connectivity, ReHo and fALFF, RFE-RF, and treatment response."""

from typing import Any

from neurosieve.interfaces.spm.runtime import find_spm
from neurosieve.methods.resources import atlas_or_aal
from neurosieve.methods.rest.regions import check_region_count
from neurosieve.methods.rest.settings import RestSettings
from neurosieve.pipelines.inputs.dataset import Dataset
from neurosieve.pipelines.stages.stage import Job, Stage
from neurosieve.pipelines.studies.anat import segment_stage
from neurosieve.pipelines.studies.common import (
    analysis_stage,
    contrast_inputs,
    feature_inputs,
    gather_stage,
    report_stage,
    stack_stage,
)
from neurosieve.pipelines.studies.context import Context
from neurosieve.pipelines.studies.findings import group_maps_stage
from neurosieve.pipelines.studies.rest_response import response_stages
from neurosieve.pipelines.studies.rest_runs import FmriprepRuns, RawRuns
from neurosieve.pipelines.studies.rest_timeseries import TimeseriesRuns, find_timeseries

_UNITS = "fc: Fisher's z; reho and falff: the region's mean z-score"


def plan(context: Context) -> list[Stage]:
    finder = find_runs(context.settings.rest, context.dataset)
    runs = session_stage(context, finder)
    if not runs.sessions:
        return []
    if context.engine == "spm":
        find_spm(context.settings.spm)
    provenance = _provenance(context, finder)
    features = gather_stage(context, "rest", runs, provenance)
    matrices = _matrices_stage(context, runs, provenance)
    responses, response_findings = response_stages(context, features)
    analyses = {f"PANSS {scale} response": stage for scale, stage in responses.items()}
    maps = []
    if context.contrast is not None:
        analyses = {"classification": analysis_stage(context, [features]), **analyses}
        maps = _maps_stages(context, runs, provenance)
    if not analyses:
        return [features, matrices]
    findings = [
        *maps,
        *response_findings,
        _important_features_stage(context, analyses, matrices),
        _motion_stage(context, matrices),
    ]
    return [report_stage(context, list(analyses.values()), findings)]


def find_runs(settings: RestSettings, dataset: Dataset) -> RawRuns:
    if settings.fmriprep is not None:
        return FmriprepRuns(settings, dataset, settings.fmriprep)
    if settings.timeseries is not None:
        return find_timeseries(settings, dataset, settings.timeseries)
    return RawRuns(settings, dataset)


def session_stage(context: Context, finder: RawRuns) -> Stage:
    settings = context.settings.rest
    sessions = list(filter(finder.covers, context.sessions))
    segment = None
    if settings.normalisation == "t1" and settings.source == "embedded":
        segment = segment_stage(context, [session for session in sessions if session.t1w])

    def inputs(job: Job) -> dict[str, Any]:
        found = finder.of(job.session)
        shared: dict[str, Any] = {"spm": context.settings.spm} if settings.source == "spm" else {}
        if segment is not None and job.session.t1w is not None:
            t1 = job.outputs(segment)
            shared = {"t1": t1["corrected"], "mni_to_t1": t1["mni_to_native"]}
            found.space = "IXI549Space"
        elif segment is not None:
            found.notes.append("There is no T1, so the run was normalised by the EPI template.")
        return {
            "source": settings.source,
            "space": found.space,
            "runs": [run | shared for run in found.runs],
            "notes": found.notes,
        }

    return Stage(
        context.tagged("rest"),
        "Resting fMRI",
        "neurosieve.workflows.rest:init_rest_wf",
        inputs,
        # A session is keyed on its own files, not on the whole folder that they are imported from.
        settings.model_copy(update={"fmriprep": None, "timeseries": None}),
        needs=[segment] if segment else [],
        sessions=sessions,
        check=lambda session: finder.of(session).notes,
        memory_gb=finder.memory_gb(sessions),
        minutes=60 if settings.source == "spm" else 15,
    )


def _matrices_stage(context: Context, runs: Stage, provenance: dict[str, Any]) -> Stage:
    def inputs(job: Job) -> dict[str, Any]:
        each, described = job.each(runs), provenance | {"Units": "Pearson's r"}
        relmats = [outputs["relmats"] for outputs in each.values()]
        return feature_inputs(context, "rest-matrices", described, job, list(each)) | {
            "relmats": relmats
        }

    return Stage(
        context.tagged("features-rest-matrices"),
        "Gathering correlation matrices",
        "neurosieve.workflows.rest_cohort:init_matrices_wf",
        inputs,
        needs=[runs],
        folder="group/features",
    )


def _maps_stages(context: Context, runs: Stage, provenance: dict[str, Any]) -> list[Stage]:
    if context.engine == "timeseries":
        return []
    channels = {"ReHo": "reho", "fALFF": "falff"}
    maps = stack_stage(context, "rest-maps", runs, provenance | {"Units": "z"}, channels)
    return [group_maps_stage(context, maps, title="ReHo and fALFF maps", demographics=True)]


def _important_features_stage(
    context: Context, analyses: dict[str, Stage], matrices: Stage
) -> Stage:
    return Stage(
        f"{context.name}.important-features",
        "Naming the important features",
        "neurosieve.workflows.rest_cohort:init_important_features_wf",
        lambda job: {
            "results": {name: job.outputs(stage)["results"] for name, stage in analyses.items()},
            "matrices": job.outputs(matrices)["features"],
            "atlas": context.settings.rest.atlas,
        },
        needs=[*analyses.values(), matrices],
        folder=f"{context.folder}/important-features",
    )


def _motion_stage(context: Context, matrices: Stage) -> Stage:
    return Stage(
        f"{context.name}.motion",
        "Checking head motion",
        "neurosieve.workflows.rest_cohort:init_motion_wf",
        lambda job: {
            "matrices": job.outputs(matrices)["features"],
            "comparison": contrast_inputs(context) if context.contrast else None,
            "atlas": context.settings.rest.atlas,
        },
        needs=[matrices],
        folder=f"{context.folder}/motion",
    )


def _provenance(context: Context, finder: RawRuns) -> dict[str, Any]:
    if isinstance(finder, TimeseriesRuns):
        return {"Atlas": finder.atlas, "Units": _UNITS}
    atlas = atlas_or_aal(context.settings.rest.atlas)
    check_region_count(len(atlas.regions), atlas.name)
    places = {"Coordinates": atlas.centres()} if context.settings.rest.atlas else {}
    return {"Atlas": atlas.name, "Units": _UNITS, **places}
