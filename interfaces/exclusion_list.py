"""The user's list of people, sessions and files to leave out."""

import re
from collections.abc import Iterable
from pathlib import Path

from neurosieve.interfaces.participants import id_key
from neurosieve.interfaces.tables import ID_NAMES, read_text, squash
from neurosieve.methods.errors import InputError, listed

_SCAN_ENDINGS = (".nii", ".nii.gz")


def read_exclusion_list(path: Path, ids: Iterable[str], skip_files: bool = False) -> dict[str, str]:
    """The reason for each of these names that the file lists, one a line."""
    # `sub-01 ses-2` is a session, not a person with a reason; a file may come with its folders.
    text = re.sub(r'(?m)^([ \t"]*[^\s,;"#]+)["\t ,;/]+(?=ses-)', r"\1_", read_text(path))
    text = re.sub(r'(?m)^([ \t"]*)[^\s,;"#]*/(?=\w)', r"\1", text)
    people = {id_key(label): label for label in ids}
    lines = re.findall(r'^[ \t"]*([^\s,;"#]+)["\t ,;]*(.*?)["\r ]*$', text, re.M)
    reasons = {label: reason for label, reason in lines if squash(label) not in ID_NAMES}
    if skip_files:
        reasons = {name: why for name, why in reasons.items() if not name.endswith(_SCAN_ENDINGS)}
    if unknown := [label for label in reasons if id_key(label) not in people]:
        raise InputError(f"{path.name} excludes {listed(unknown)}, which the dataset lacks.")
    return {
        people[id_key(label)]: "On the exclusion list" + (f": {reason}" if reason else ".")
        for label, reason in reasons.items()
    }
