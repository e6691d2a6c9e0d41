"""The VBM study: segment, build a template, warp, and compare the groups."""

from pathlib import Path
from typing import Any

from neurosieve.methods.resources import atlas_or_aal
from neurosieve.pipelines.stages.stage import Job, Stage
from neurosieve.pipelines.studies import spm
from neurosieve.pipelines.studies.anat import one_session_each, segment_stage, t1w_of
from neurosieve.pipelines.studies.common import gather_stage
from neurosieve.pipelines.studies.context import Context
from neurosieve.pipelines.studies.vbm_analysis import analyse

TEMPLATE = Path("group/templates/vbm.nii.gz")
"""Where the study template is saved, in the output folder."""
_SEGMENTED = ("gm", "wm", "mni_to_native")


def plan(context: Context) -> list[Stage]:
    segment = segment_stage(context)
    if not segment.sessions:
        return []
    atlas = atlas_or_aal(context.settings.vbm.atlas)
    warp = spm.warp_stage(context) if context.engine == "spm" else _warp_stage(context, segment)
    features = gather_stage(context, "vbm", warp, {"Atlas": atlas.name, "Units": "ml"})
    return analyse(context, warp, features)


def _template_stage(segment: Stage) -> Stage:
    def inputs(job: Job) -> dict[str, Any]:
        people = one_session_each(job.each(segment))
        files = {field: [outputs[field] for outputs in people.values()] for field in _SEGMENTED}
        return files | {"t1w": [t1w_of(session) for session in people], "file_name": TEMPLATE.name}

    return Stage(
        "vbm-template",
        "Building the study template",
        "neurosieve.workflows.vbm:init_template_wf",
        inputs,
        needs=[segment],
        folder=str(TEMPLATE.parent),
        minutes=10 + len(segment.units) // 4,
        parallel=True,
    )


def _warp_stage(context: Context, segment: Stage) -> Stage:
    choice = context.settings.vbm.template
    built = _template_stage(segment) if choice == "study" else None
    saved = choice if isinstance(choice, Path) else None
    if saved is not None:
        # Imported here: only a saved template makes planning need Numba.
        from neurosieve.methods.anat.morphometry import tissue_template

        tissue_template(saved)

    def inputs(job: Job) -> dict[str, Any]:
        return {field: job.outputs(segment)[field] for field in _SEGMENTED} | {
            "t1w": t1w_of(job.session),
            "template": job.outputs(built)["template"] if built else saved,
        }

    return Stage(
        "vbm-warp",
        "Warping grey and white matter",
        "neurosieve.workflows.vbm:init_warp_wf",
        inputs,
        context.settings.vbm,
        needs=[segment, built] if built else [segment],
        sessions=segment.sessions,
        memory_gb=1.5,
    )
