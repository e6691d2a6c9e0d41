"""The diffusion study's imaging stages: FA, the template, its skeleton, and projection."""

from pathlib import Path
from typing import Any

from neurosieve.methods.atlas import read_atlas
from neurosieve.methods.diffusion.runs import DwiRun, choose_runs
from neurosieve.methods.diffusion.settings import MEASURES, DiffusionSettings
from neurosieve.methods.errors import listed
from neurosieve.methods.images import open_scan, require_complete
from neurosieve.pipelines.inputs.dataset import Scan, Session
from neurosieve.pipelines.inputs.names import check_ownership
from neurosieve.pipelines.inputs.runs import is_one_volume, sound_runs
from neurosieve.pipelines.stages.stage import Job, Stage
from neurosieve.pipelines.studies.anat import one_session_each
from neurosieve.pipelines.studies.context import Context

_FOLDER = "group/templates/tbss"
_AXES = {"i": 0, "j": 1, "k": 2}


def has_diffusion(session: Session) -> bool:
    return bool(session.dwi or _fa_maps(session))


def imaging_stages(context: Context, sessions: list[Session]) -> tuple[Stage, Stage]:
    """The stage that draws the skeleton, and the one that projects each session onto it."""
    settings = context.settings.diffusion
    if settings.template is not None:
        open_scan(settings.template, ndim=3)
    if settings.atlas is not None:
        read_atlas(settings.atlas)

    def only(*keys: str) -> DiffusionSettings:
        # A stage is keyed on its settings: another atlas must not refit the tensors.
        return DiffusionSettings(**settings.model_dump(include=set(keys)))

    def template_inputs(job: Job) -> dict[str, Any]:
        people = one_session_each(job.each(fa)).values()
        return {"maps": [one["fa"] for one in people], "affines": [one["affine"] for one in people]}

    fa = Stage(
        "diffusion",
        "Diffusion tensors",
        "neurosieve.workflows.diffusion:init_fa_wf",
        _fa_inputs,
        only("correct_motion", "max_b"),
        sessions=sessions,
        check=_check,
        memory_gb=3,
    )
    build = Stage(
        "tbss-template",
        "Building the FA template",
        "neurosieve.workflows.tbss:init_fa_template_wf",
        template_inputs,
        only("voxel_mm"),
        needs=[fa],
        folder=_FOLDER,
        parallel=True,
    )
    built = [] if settings.template else [build]

    def template(job: Job) -> dict[str, Path]:
        return {"template": settings.template or job.outputs(build)["template"]}

    skeleton = Stage(
        "tbss-skeleton",
        "Drawing the skeleton",
        "neurosieve.workflows.tbss:init_skeleton_wf",
        template,
        only("template", "voxel_mm", "skeleton_threshold", "atlas"),
        needs=built,
        folder=_FOLDER,
    )

    def project_inputs(job: Job) -> dict[str, Any]:
        fitted = job.outputs(fa)
        return template(job) | {
            "source": fitted["fa"],
            "maps": {name: fitted[name] for name in MEASURES if name in fitted},
            "affine": fitted["affine"],
            "skeleton": job.outputs(skeleton)["skeleton"],
        }

    return skeleton, Stage(
        "tbss-project",
        "Projecting onto the skeleton",
        "neurosieve.workflows.tbss:init_project_wf",
        project_inputs,
        only("voxel_mm", "min_coverage"),
        needs=[fa, *built, skeleton],
        sessions=sessions,
    )


def _fa_maps(session: Session) -> list[Scan]:
    """Those in the scan's own space first. A skeleton is not an FA map."""
    maps = [scan for scan in session.fa if scan.entities.get("desc") != "skeleton"]
    return sorted(maps, key=lambda scan: "space" in scan.entities)


def _run(scan: Scan) -> DwiRun:
    metadata = scan.metadata
    encoding = str(metadata.get("PhaseEncodingDirection") or metadata.get("PhaseEncodingAxis"))
    # Some scanners give only the axis; `dir-` then tells opposite directions apart.
    protocol = f"{encoding} {scan.entities.get('dir')} {metadata.get('EchoTime')}"
    bval, bvec = scan.companion(".bval"), scan.companion(".bvec")
    run = DwiRun(scan.path, bval, bvec, protocol, _AXES.get(encoding[0]))
    run.gradients()
    require_complete(open_scan(scan.path, ndim=4)[0], scan.path)
    return run


def _chosen_runs(session: Session) -> tuple[list[DwiRun], list[str]]:
    """The runs to use, and a note on each of the others."""
    single = [scan for scan in session.dwi if is_one_volume(scan)]
    sound, notes = sound_runs([s for s in session.dwi if s not in single] or single, _run)
    runs = choose_runs(list(sound.values()))
    if len(runs) > 1:
        notes.append(f"Pools {listed(run.image.name for run in runs)}.")
    notes += [f"Leaves out {scan.path.name}: a single volume." for scan in single]
    if unused := [run.image.name for run in sound.values() if run not in runs]:
        notes.append(
            f"Leaves out {listed(unused)}: the grid, phase encoding or echo time differs from"
            f" that of {runs[0].image.name}."
        )
    return runs, notes


def _check(session: Session) -> list[str]:
    check_ownership(session, session.dwi or _fa_maps(session)[:1])
    if not session.dwi:
        first, *others = _fa_maps(session)
        require_complete(open_scan(first.path, ndim=3)[0], first.path)
        return [f"Of {len(others) + 1} FA maps, uses {first.path.name}."] if others else []
    return _chosen_runs(session)[1]


def _fa_inputs(job: Job) -> dict[str, Any]:
    if not job.session.dwi:
        return {"notes": _check(job.session), "source": _fa_maps(job.session)[0].path, "runs": []}
    runs, notes = _chosen_runs(job.session)
    return {
        "notes": notes,
        "source": runs[0].image,
        "runs": [[run.image, run.bval, run.bvec] for run in runs],
        "phase_axis": runs[0].phase_axis,
    }
