"""The stage that measures each session's subregions, by engine."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from neurosieve.interfaces.freesurfer.cohort import (
    one_version,
    provenance,
    read_sources,
)
from neurosieve.interfaces.freesurfer.installation import check_installation
from neurosieve.interfaces.freesurfer.volumes import SubjectVolumes
from neurosieve.interfaces.participants import id_key, split_name
from neurosieve.methods.errors import InputError, listed
from neurosieve.methods.subregions.settings import PostHocSettings, SubfieldSettings
from neurosieve.pipelines.inputs.dataset import Session
from neurosieve.pipelines.stages.stage import Job, Stage
from neurosieve.pipelines.studies.anat import check_t1w, segment_stage, t1w_of
from neurosieve.pipelines.studies.context import Context

Measuring = tuple[Stage, dict[str, str]]
"""The stage, and the provenance of its features."""

_TITLE = "Measuring subregions"
_SEGMENTED = ("gm", "wm", "csf", "corrected", "mni_to_native")


def measuring_stage(context: Context) -> Measuring:
    # Without the post-hoc settings, so that changing those measures nobody again.
    settings = context.settings.subfields.model_copy(update={"post_hoc": PostHocSettings()})
    engines = {"embedded": _embedded, "freesurfer": _freesurfer, "import": _imported}
    return engines[settings.engine](context, settings)


def _embedded(context: Context, settings: SubfieldSettings) -> Measuring:
    if (path := settings.atlas_file) is not None and not path.exists():
        raise InputError(f"subfields.atlas_file is {path}, which does not exist.")
    segment = segment_stage(context)
    atlas = Stage(
        "subfields-atlas",
        "Preparing the subregion atlas",
        "neurosieve.workflows.subfields:init_atlas_wf",
        lambda job: {},
        settings,
        folder="group/atlases",
    )

    def inputs(job: Job) -> dict[str, Any]:
        segmented = {field: job.outputs(segment)[field] for field in _SEGMENTED}
        return segmented | {"t1w": t1w_of(job.session), "atlas": job.outputs(atlas)["atlas"]}

    stage = Stage(
        "subfields",
        _TITLE,
        "neurosieve.workflows.subfields:init_subregions_wf",
        inputs,
        settings,
        needs=[atlas, segment],
        sessions=segment.sessions,
        memory_gb=1.5,
    )
    revision = "2" if settings.remove_cortex else "1"
    return stage, {"Atlas": settings.atlas_name, "Units": "mm3", "Revision": revision}


def _subjects_dir(context: Context, settings: SubfieldSettings) -> Path:
    return Path(settings.subjects_dir or context.output_dir / "sourcedata/freesurfer").expanduser()


def _freesurfer(context: Context, settings: SubfieldSettings) -> Measuring:
    subjects_dir = _subjects_dir(context, settings).resolve()
    if subjects_dir.is_relative_to(context.dataset.root.resolve()) and settings.subjects_dir:
        raise InputError("subfields.subjects_dir lies in the input, which is never written to.")
    installation = check_installation(subjects_dir)
    version = f"FreeSurfer {installation.release}, {installation.segmenter}"
    stage = Stage(
        "subfields-freesurfer",
        "Running FreeSurfer",
        "neurosieve.workflows.freesurfer:init_freesurfer_wf",
        lambda job: {
            "t1w": t1w_of(job.session),
            "subject_dir": str(subjects_dir / job.session.label),
            "version": version,
        },
        settings,
        sessions=[session for session in context.sessions if session.t1w],
        check=check_t1w,
        memory_gb=32 if installation.release.startswith("8") else 8,
        minutes=24 * 60,
    )
    return stage, provenance(version)


def _imported(context: Context, settings: SubfieldSettings) -> Measuring:
    sources = [_subjects_dir(context, settings)]
    if not sources[0].exists():
        sources = [Path(part.strip()).expanduser() for part in str(sources[0]).split(",")]
    if absent := [source for source in sources if not source.exists()]:
        raise InputError(f"subfields.subjects_dir names {listed(absent)}, which does not exist.")
    subjects, faults = read_sources([source.resolve() for source in sources])
    names = _match(context, [*subjects, *faults])
    if not names:
        raise InputError(
            f"The dataset has no subject of {listed(sources)} ({listed(subjects | faults, 3)})."
        )
    version = one_version({name: subjects[name] for name in names.values() if name in subjects})

    def subject_of(session: Session) -> SubjectVolumes:
        if session not in names:
            raise InputError(f"{listed(sources)} has no subject for {session.label}.")
        if names[session] in faults:
            raise InputError(faults[names[session]])
        return subjects[names[session]]

    def check(session: Session) -> list[str]:
        lacks_amygdala = "left_Whole_amygdala" not in subject_of(session).volumes
        return ["The amygdala's nuclei are missing from FreeSurfer's output."] * lacks_amygdala

    def inputs(job: Job) -> dict[str, Any]:
        session = job.session
        scan = Path(*session.ids.values(), "anat", f"{session.label}_T1w.nii.gz")
        return {"subject": asdict(subject_of(session)), "t1w": f"/{scan}"}

    people = {session.participant_id for session in names}
    stage = Stage(
        "subfields-import",
        "Importing FreeSurfer's volumes",
        "neurosieve.workflows.freesurfer:init_import_wf",
        inputs,
        settings,
        sessions=[s for s in context.sessions if s in names or s.participant_id not in people],
        check=check,
        memory_gb=1,
    )
    return stage, provenance(version)


def _match(context: Context, subjects: list[str]) -> dict[Session, str]:
    """A subject without a session in its name stands for the person's first one with a T1."""
    by_key: dict[tuple[str, ...], str] = {}
    for subject in subjects:
        key = tuple(map(id_key, split_name(subject).values()))
        if by_key.setdefault(key, subject) != subject:
            raise InputError(f"FreeSurfer's {by_key[key]} and {subject} are the same participant.")
    names = {}
    for session in sorted(context.sessions, key=lambda session: session.t1w is None):
        key = tuple(map(id_key, session.ids.values()))
        if name := by_key.pop(key, None) or by_key.pop(key[:1], None):
            names[session] = name
    return names
