"""An index of a BIDS dataset, from file names and sidecars alone.

pybids builds a database of every file, which takes minutes on a large cohort; the few queries that
we make need only this.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from neurosieve.interfaces.files import read_json
from neurosieve.interfaces.participants import read_participants
from neurosieve.methods.errors import InputError

_FOLDERS = ("anat", "func", "dwi")
FIRST_SESSIONS = ("baseline", "bl", "pre", "before", "test")
_LATER_SESSIONS = ("follow", "fu", "post", "after", "retest")


def parse_name(name: str) -> dict[str, str]:
    """`sub-01_task-rest_bold.nii.gz` gives its entities, `suffix` and `extension`."""
    stem, dot, extension = name.partition(".")
    *pairs, suffix = stem.split("_")
    entities = dict(pair.split("-", 1) for pair in pairs if "-" in pair)
    return entities | {"suffix": suffix, "extension": dot + extension}


@dataclass(frozen=True)
class Scan:
    path: Path
    root: Path

    @cached_property
    def entities(self) -> dict[str, str]:
        return parse_name(self.path.name)

    def inherited(self, extension: str) -> list[Path]:
        """The files that apply to this scan by BIDS inheritance, the most specific last."""
        wanted = (self.entities | {"extension": extension}).items()
        depth = len(self.path.relative_to(self.root).parts)
        found = []
        for folder in reversed(self.path.parents[:depth]):
            candidates = folder.glob(f"*{self.entities['suffix']}{extension}")
            matching = [
                path
                for path in candidates
                if not path.name.startswith(".") and parse_name(path.name).items() <= wanted
            ]
            found += sorted(matching, key=lambda path: (path.name.count("_"), path.name))
        return found

    @cached_property
    def metadata(self) -> dict[str, Any]:
        return {
            key: value for path in self.inherited(".json") for key, value in read_json(path).items()
        }

    def companion(self, extension: str) -> Path:
        """The scan's `.bval` or `.bvec` file."""
        if not (found := self.inherited(extension)):
            raise InputError(f"{self.path.name} has no {extension} file.")
        return found[-1]


@dataclass(frozen=True)
class Session:
    """One visit of one person: the unit of per-subject work."""

    participant_id: str
    session_id: str | None
    scans: Mapping[str, tuple[Scan, ...]] = field(compare=False, default_factory=dict)
    """By suffix, in name order."""
    notes: tuple[str, ...] = field(compare=False, default=())
    """A sentence for each choice made among the scans and sessions."""

    @property
    def label(self) -> str:
        return "_".join(self.ids.values())

    @property
    def ids(self) -> dict[str, str]:
        session = {"session_id": self.session_id} if self.session_id else {}
        return {"participant_id": self.participant_id, **session}

    @property
    def t1w(self) -> Scan | None:
        return next(iter(self.scans.get("T1w", ())), None)

    @property
    def bold(self) -> tuple[Scan, ...]:
        return self.scans.get("bold", ())

    @property
    def dwi(self) -> tuple[Scan, ...]:
        return self.scans.get("dwi", ())

    @property
    def fa(self) -> tuple[Scan, ...]:
        """Ready-made fractional anisotropy maps."""
        derived = (
            scan
            for scan in self.scans.get("dwimap", ())
            if scan.entities.get("stat", scan.entities.get("param", "")).lower() == "fa"
        )
        return (*self.scans.get("FA", ()), *derived)


@dataclass(frozen=True)
class Dataset:
    root: Path
    sessions: tuple[Session, ...]
    """By person, and each person's first session first."""
    participants: Path | None = None
    notes: tuple[str, ...] = ()
    """Why scans that a user may expect were not selected."""
    all_sessions: tuple[Session, ...] = ()
    """As they were indexed, whatever has been selected since."""

    @cached_property
    def people(self) -> pd.DataFrame:
        if self.participants is None:
            raise InputError(f"{self.root} has no participants.tsv to take groups from.")
        return read_participants(self.participants)

    @cached_property
    def simulated(self) -> bool:
        description = self.root / "dataset_description.json"
        return description.exists() and read_json(description).get("Simulated") is True


def index_dataset(root: Path) -> Dataset:
    """Every NIfTI image of every session, raw or derived."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder.")
    subjects = [folder for folder in root.glob("sub-*") if folder.is_dir()]
    if not subjects:
        raise InputError(f"{root} is not a BIDS dataset: it has no sub-* folders.")
    sessions = []
    for subject in sorted(subjects, key=lambda folder: _natural(folder.name)):
        visits = sorted(
            (folder for folder in subject.glob("ses-*") if folder.is_dir()), key=_visit_order
        )
        outside = _scans(subject, root)
        if outside or not visits:
            sessions.append(Session(subject.name, None, outside))
        sessions += [Session(subject.name, visit.name, _scans(visit, root)) for visit in visits]
    tables = (root / f"participants.{extension}" for extension in ("tsv", "csv", "xlsx"))
    participants = next(filter(Path.exists, tables), None)
    return Dataset(root, tuple(sessions), participants, all_sessions=tuple(sessions))


def _scans(folder: Path, root: Path) -> dict[str, tuple[Scan, ...]]:
    paths = [path for datatype in _FOLDERS for path in (folder / datatype).glob("sub-*.nii*")]
    scans: dict[str, tuple[Scan, ...]] = {}
    for path in sorted(paths, key=lambda path: _natural(path.name)):
        scan = Scan(path, root)
        if scan.entities["extension"] in (".nii", ".nii.gz"):
            suffix = scan.entities["suffix"]
            scans[suffix] = (*scans.get(suffix, ()), scan)
    return scans


def _natural(name: str) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)] + [
        name
    ]


def _visit_order(folder: Path) -> tuple[bool, bool, list[str]]:
    label = folder.name.removeprefix("ses-").lower()
    return not label.startswith(FIRST_SESSIONS), label.startswith(_LATER_SESSIONS), _natural(label)
