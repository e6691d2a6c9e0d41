"""The stages that compare a study's groups, for its report."""

from collections.abc import Sequence
from typing import Any

from neurosieve.interfaces.stats.groups import symptom_columns
from neurosieve.methods.atlas import read_atlas
from neurosieve.pipelines.stages.stage import Job, Stage
from neurosieve.pipelines.studies.common import contrast_inputs
from neurosieve.pipelines.studies.context import Context, Contrast


def group_maps_stage(
    context: Context, features: Stage, name: str = "maps", **options: Any
) -> Stage:
    """Corrected maps of a voxel set. The atlas names the clusters, unless `stats.atlas` is set."""
    if context.settings.stats.atlas is not None:
        read_atlas(context.settings.stats.atlas)
    return _stage("init_group_maps_wf", context, features, name, **options)


def group_table_stage(
    context: Context, features: Stage, name: str = "regions", **options: Any
) -> Stage:
    """A test of each column of a table, under FDR. The atlas, if any, is what it is drawn on."""
    return _stage("init_group_table_wf", context, features, name, **options)


def _stage(
    workflow: str,
    context: Context,
    features: Stage,
    name: str,
    *,
    title: str = "Group differences",
    contrast: Contrast | None = None,
    levels: Sequence[str] = (),
    demographics: bool = False,
    atlas: Stage | None = None,
) -> Stage:
    """A comparison with the covariates of the study's models. Its output is `sections`.

    `levels` are groups to compare in one F-test, the reference first. `demographics` puts a table
    of the groups first. An `atlas` stage gives a file, as its output of that name.
    """
    # A wrong name is refused now, not after the scans have been processed.
    symptom_columns(context.participants, context.settings.stats.symptoms or ())
    contrast = context.chosen_contrast(contrast)
    comparison = contrast_inputs(context, contrast) | {
        "continuous": contrast.continuous,
        "levels": list(levels),
        "covariates": list(context.settings.learning.covariates),
        "optional_covariates": list(context.settings.learning.optional_covariates),
    }
    participants = comparison.pop("participants")

    def inputs(job: Job) -> dict[str, Any]:
        return {
            "features": job.outputs(features)["features"],
            "participants": participants,
            "comparison": comparison,
            "title": title,
            "demographics": demographics,
            "atlas": job.outputs(atlas)["atlas"] if atlas else None,
        }

    return Stage(
        f"{context.name}.{name}",
        title,
        f"neurosieve.workflows.stats:{workflow}",
        inputs,
        context.settings.stats,
        needs=[features, atlas] if atlas else [features],
        folder=f"{context.folder}/{name}",
        minutes=240,
    )
