"""Faults in the names of a session's folders and files.

Derivatives are named after their scan. A name that BIDS cuts short, or that is someone else's,
would write over another person's files.
"""

import re
from collections.abc import Sequence

from neurosieve.methods.errors import InputError, listed
from neurosieve.pipelines.inputs.dataset import Scan, Session

_LABEL = re.compile(r"(sub|ses)-[a-zA-Z0-9+]+")
_RUN_NAME = re.compile(r"((sub|ses|task|acq|ce|rec|dir|part)-[a-zA-Z0-9+]+_|(run|echo)-\d+_)+bold")


def check_labels(session: Session) -> None:
    for label in session.ids.values():
        if not _LABEL.fullmatch(label):
            raise InputError(
                f"A {label[:4]} label may hold only the letters A to Z and digits, as BIDS says."
                " Rename the folder and its files."
            )


def check_ownership(session: Session, scans: Sequence[Scan]) -> None:
    for scan in scans:
        if f"sub-{scan.entities.get('sub')}" != session.participant_id:
            raise InputError(f"{scan.path.name} is in the folder of {session.participant_id}.")
    visits = {f"ses-{scan.entities['ses']}" for scan in scans if "ses" in scan.entities}
    visits.update(filter(None, [session.session_id]))
    if len(visits) > 1:
        raise InputError(f"One folder holds {listed(sorted(visits))}. Give each its own.")


def is_bids_run(name: str) -> bool:
    """Whether a BOLD run's derivatives can carry all of its name."""
    return bool(_RUN_NAME.fullmatch(name.partition(".")[0]))
