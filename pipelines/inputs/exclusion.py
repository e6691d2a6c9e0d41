"""The people, sessions and files on a user's exclusion list."""

from pathlib import Path

from neurosieve.interfaces.exclusion_list import read_exclusion_list
from neurosieve.pipelines.inputs.dataset import Dataset


def excluded_names(path: Path | None, dataset: Dataset) -> dict[str, str]:
    """The reason, by participant ID, session label or file name."""
    if path is None:
        return {}
    sessions = dataset.all_sessions
    names = [name for session in sessions for name in (session.participant_id, session.label)]
    names += [scan.path.name for s in sessions for scans in s.scans.values() for scan in scans]
    return read_exclusion_list(path, names)
