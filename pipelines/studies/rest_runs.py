"""Finding and checking a session's resting runs: raw, or fMRIPrep's."""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from neurosieve.methods.errors import InputError, listed
from neurosieve.methods.images import open_scan
from neurosieve.methods.rest.settings import RestSettings
from neurosieve.methods.rest.timing import check_run
from neurosieve.pipelines.inputs.dataset import Dataset, Scan, Session, index_dataset
from neurosieve.pipelines.inputs.names import check_ownership, is_bids_run
from neurosieve.pipelines.inputs.runs import sound_runs

_MNI_SPACES = ("MNI152NLin6Asym", "MNI152NLin2009cAsym", "MNI152Lin")
_ACQUISITION = ("sub", "ses", "task", "acq", "ce", "rec", "dir", "run")
_BRAIN_MM3 = 2e6

Acquisition = tuple[str | None, ...]


@dataclass
class Runs:
    """One session's runs, as `init_rest_wf` takes them."""

    runs: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    space: str = "MNI152Lin"


@dataclass(frozen=True)
class RawRuns:
    settings: RestSettings
    dataset: Dataset

    def covers(self, session: Session) -> bool:
        return bool(session.bold)

    def memory_gb(self, sessions: Sequence[Session]) -> float:
        """Twice the largest run as float32, on its own grid or within the standard brain."""
        brain_voxels, largest = _BRAIN_MM3 / self.settings.voxel_mm**3, 0.0
        for scan in (scan for session in sessions for scan in session.bold):
            with suppress(InputError):
                *grid, volumes = open_scan(scan.path, ndim=4)[0].shape[:4]
                largest = max(largest, max(math.prod(grid), brain_voxels) * volumes)
        return max(2.0, round(0.5 + 8 * largest / 1e9, 1))

    def of(self, session: Session) -> Runs:
        check_ownership(session, session.bold)
        for scan in session.bold:
            if "space" in scan.entities or scan.entities.get("desc") == "preproc":
                raise InputError(
                    f"{scan.path.name} is not a raw run. Name fMRIPrep's folder in rest.fmriprep."
                )
        timings, notes = sound_runs(
            session.bold, lambda scan: check_run(scan.path, scan.metadata, self.settings)
        )
        found = Runs(notes=notes)
        renamed = len(timings) > 1 and not all(is_bids_run(scan.path.name) for scan in timings)
        for number, (scan, timing) in enumerate(timings.items(), start=1):
            name = scan.path.name
            if renamed:
                found.notes.append(f"The derivatives of {name} are named run-{number}.")
                name = f"{session.label}_task-rest_run-{number}_bold.nii.gz"
            found.notes += timing.notes
            found.runs.append(
                {
                    "source_file": source_file(session, name),
                    "bold": scan.path,
                    "tr": timing.tr,
                    "slice_axis": timing.slice_axis,
                    "slice_times": list(timing.slice_times),
                }
            )
        return found


@dataclass(frozen=True)
class FmriprepRuns(RawRuns):
    """The preprocessed form of each selected run, in the first MNI space that all of them have."""

    folder: Path

    @cached_property
    def _preprocessed(self) -> dict[Acquisition, list[Scan]]:
        scans = defaultdict(list)
        for session in index_dataset(self.folder).sessions:
            for scan in session.bold:
                if scan.entities.get("desc") == "preproc":
                    scans[acquisition(scan.entities)].append(scan)
        return scans

    @cached_property
    def _space(self) -> str:
        runs = [{s.entities.get("space") for s in scans} for scans in self._preprocessed.values()]
        space = max(_MNI_SPACES, key=lambda name: sum(name in spaces for spaces in runs))
        if not any(space in spaces for spaces in runs):
            raise InputError(f"{self.folder} has no preprocessed run in {listed(_MNI_SPACES)}.")
        return space

    def of(self, session: Session) -> Runs:
        check_ownership(session, session.bold)
        found = Runs(space=self._space)
        scans = []
        for key, raw in {acquisition(scan.entities): scan for scan in session.bold}.items():
            forms = [s for s in self._preprocessed[key] if s.entities.get("space") == self._space]
            scans += forms[:1]
            if not forms:
                found.notes.append(f"fMRIPrep has no {self._space} form of {raw.path.name}.")
        timings, notes = sound_runs(
            scans, lambda s: check_run(s.path, s.metadata | {"SliceTiming": None}, self.settings)
        )
        found.notes += notes
        for scan, timing in timings.items():
            stem = scan.path.name.partition("_space-")[0]
            tables = sorted(scan.path.parent.glob(f"{stem}_desc-confounds_*.tsv"))
            if not tables:
                raise InputError(f"{scan.path.name} has no confounds table beside it.")
            found.notes += [note for note in timing.notes if "SliceTiming" not in note]
            found.runs.append(
                {
                    "source_file": source_file(session, f"{stem}_bold.nii.gz"),
                    "bold": scan.path,
                    "confounds": tables[-1],
                    "tr": timing.tr,
                }
            )
        if not found.runs:
            raise InputError(" ".join(found.notes))
        return found


def source_file(session: Session, name: str) -> str:
    return "/".join(["", *session.ids.values(), "func", name])


def acquisition(entities: dict[str, str]) -> Acquisition:
    """Older releases of fMRIPrep drop the zeros from `run-01`."""
    run = entities.get("run")
    return (*(entities.get(key) for key in _ACQUISITION[:-1]), run and run.lstrip("0"))
