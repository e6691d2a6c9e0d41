"""The segmentation stage, which the studies share."""

from collections.abc import Sequence
from pathlib import Path

from nibabel.affines import voxel_sizes

from neurosieve.methods.errors import InputError
from neurosieve.methods.images import open_scan, require_complete
from neurosieve.pipelines.inputs.dataset import Session
from neurosieve.pipelines.inputs.names import check_ownership
from neurosieve.pipelines.stages.stage import Outputs, Stage
from neurosieve.pipelines.studies.context import Context

_COARSEST_MM = 5.0
_SMALLEST_HEAD_MM = 80.0
_LARGEST_VIEW_MM = 1000.0


def segment_stage(context: Context, sessions: Sequence[Session] | None = None) -> Stage:
    """Segment these sessions, or else every session that has a T1 scan."""
    return Stage(
        "segment",
        "Segmenting T1 scans",
        "neurosieve.workflows.anat:init_segment_wf",
        lambda job: {"t1w": t1w_of(job.session)},
        context.settings.segmentation,
        sessions=[s for s in context.sessions if s.t1w] if sessions is None else sessions,
        check=check_t1w,
    )


def one_session_each(sessions: dict[Session, Outputs]) -> dict[Session, Outputs]:
    """Each person's first, so that those who came back do not count for more in a template."""
    first: dict[str, Session] = {}
    for session in sessions:
        first.setdefault(session.participant_id, session)
    return {session: sessions[session] for session in first.values()}


def t1w_of(session: Session) -> Path:
    if session.t1w is None:
        raise InputError(f"{session.label} has no T1-weighted scan.")
    return session.t1w.path


def check_t1w(session: Session) -> list[str]:
    """Refuse, without reading its voxels, a scan that is incomplete or cannot hold a head."""
    path = t1w_of(session)
    check_ownership(session, session.scans["T1w"][:1])
    image, affine = open_scan(path, ndim=3)
    require_complete(image, path)
    spacing = voxel_sizes(affine)
    extent = spacing * image.shape[:3]
    if extent.min() < _SMALLEST_HEAD_MM or extent.max() > _LARGEST_VIEW_MM:
        size = " x ".join(f"{mm:.3g}" for mm in extent)
        raise InputError(f"{path.name} spans {size} mm, which is no whole head. Check its units.")
    if spacing.max() > _COARSEST_MM + 0.01:
        raise InputError(
            f"{path.name} has {spacing.max():.3g} mm voxels; tissue classes need at most"
            f" {_COARSEST_MM:g} mm."
        )
    return []
