"""Finding the region time series that XCP-D or DPABI made of each session."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from neurosieve.interfaces.participants import id_key
from neurosieve.methods.errors import InputError, listed
from neurosieve.methods.rest.settings import RestSettings
from neurosieve.pipelines.inputs.dataset import Dataset, Session, parse_name
from neurosieve.pipelines.studies.rest_runs import (
    Acquisition,
    RawRuns,
    Runs,
    acquisition,
    source_file,
)

_DPABI_SESSION = re.compile(r"S(\d+)_")


@dataclass(frozen=True)
class TimeseriesRuns(RawRuns):
    atlas: str
    found: dict[Session, Runs]

    def covers(self, session: Session) -> bool:
        return session in self.found

    def of(self, session: Session) -> Runs:
        if not (found := self.found[session]).runs:
            raise InputError(" ".join(found.notes))
        return Runs([run | {"atlas": self.atlas} for run in found.runs], found.notes)


def find_timeseries(settings: RestSettings, dataset: Dataset, folder: Path) -> TimeseriesRuns:
    """XCP-D's tables, matched by their entities, or else DPABI's, matched by participant."""
    if tables := _xcpd_tables(dataset, folder):
        atlas = _chosen_atlas(tables, settings.timeseries_atlas)
        found = _xcpd_runs({path: of for path, of in tables.items() if _atlas(of) == atlas})
    else:
        atlas, found = "DPABI", _dpabi_runs(dataset, folder)
    if not any(session in found for session in dataset.sessions):
        raise InputError(
            f"{folder} has no XCP-D *_timeseries.tsv or DPABI ROISignals_<ID> file for any"
            " participant of the dataset."
        )
    return TimeseriesRuns(settings, dataset, atlas, found)


def _xcpd_tables(dataset: Dataset, folder: Path) -> dict[Path, dict[str, str]]:
    """Those of the selected tasks, with their entities."""
    tasks = {scan.entities.get("task") for session in dataset.sessions for scan in session.bold}

    def selected(task: str) -> bool:
        return task in tasks if tasks else task.lower().startswith("rest")

    named = {path: parse_name(path.name) for path in sorted(folder.rglob("sub-*_timeseries.tsv"))}
    return {path: of for path, of in named.items() if _atlas(of) and selected(of.get("task", ""))}


def _chosen_atlas(tables: dict[Path, dict[str, str]], wanted: str | None) -> str:
    present = sorted(set(map(_atlas, tables.values())))
    wanted = wanted or (present[0] if len(present) == 1 else None)
    if wanted is None or wanted not in present:
        raise InputError(f"Set rest.timeseries_atlas to one of {listed(present, 20)}.")
    return wanted


def _xcpd_runs(tables: dict[Path, dict[str, str]]) -> dict[Session, Runs]:
    """A folder can hold several spaces and configurations; everyone takes the commonest."""
    variants = Counter(map(_variant, tables.values()))
    variant = variants.most_common(1)[0][0]
    sessions: dict[Session, dict[Acquisition, Path]] = {}
    for path, entities in tables.items():
        visit = f"ses-{entities['ses']}" if "ses" in entities else None
        paths = sessions.setdefault(Session(f"sub-{entities['sub']}", visit), {})
        if _variant(entities) == variant:
            paths.setdefault(acquisition(entities), path)
    found = {}
    for session, paths in sessions.items():
        # XCP-D also writes the runs joined together, under a name with fewer entities.
        single = [path for key, path in paths.items() if not any(_joins(key, k) for k in paths)]
        note = f"The cohort uses XCP-D's {variant} tables{'' if paths else ', and this has none'}."
        runs = [_xcpd_run(session, path) for path in single]
        found[session] = Runs(runs, [note] if len(variants) > 1 else [])
    return found


def _xcpd_run(session: Session, table: Path) -> dict[str, Any]:
    stem = re.split("_(?:space|seg|atlas)-", table.name)[0]
    run = {"source_file": source_file(session, f"{stem}_bold.nii.gz"), "table": table}
    # Before 0.10, motion that was filtered for breathing had a name of its own.
    for ending in ("motion", "desc-filtered_motion", "outliers"):
        if (path := table.with_name(f"{stem}_{ending}.tsv")).exists():
            run[ending.removeprefix("desc-filtered_")] = path
    return run


def _atlas(entities: dict[str, str]) -> str:
    return entities.get("seg", entities.get("atlas", ""))


def _variant(entities: dict[str, str]) -> str:
    return " ".join(f"{key}-{entities[key]}" for key in ("hash", "space") if key in entities)


def _joins(whole: Acquisition, part: Acquisition) -> bool:
    return whole != part and all(a in (None, b) for a, b in zip(whole, part, strict=True))


def _dpabi_runs(dataset: Dataset, folder: Path) -> dict[Session, Runs]:
    visits = defaultdict(list)
    for session in dataset.all_sessions:
        visits[id_key(session.participant_id)].append(session)
    tables: dict[Session, Path] = {}
    # The text first: it holds the same digits as the .mat, which may be of a kind SciPy refuses.
    for path in (*folder.rglob("ROISignals_*.txt"), *folder.rglob("ROISignals_*.mat")):
        sessions, number = visits[id_key(_dpabi_id(path))], _dpabi_session(path, folder)
        # Under the same names, folders such as FunImgARCovs hold the nuisance signals.
        if not path.parent.name.endswith("Covs") and 1 <= number <= len(sessions):
            first = tables.setdefault(sessions[number - 1], path)
            if first.parent != path.parent:
                raise InputError(
                    f"{path.stem} is in both {first.parent} and {path.parent}. Point"
                    " rest.timeseries at one of them."
                )
    return {session: Runs([_dpabi_run(session, path, folder)]) for session, path in tables.items()}


def _dpabi_run(session: Session, table: Path, folder: Path) -> dict[str, Any]:
    run = {"source_file": source_file(session, f"{session.label}_bold.nii.gz"), "table": table}
    person, number = _dpabi_id(table), _dpabi_session(table, folder)
    name = f"{f'S{number}_' if number > 1 else ''}FD_Power_{person}.txt"
    motion = folder / "RealignParameter" / person / name
    return run | {"motion": motion} if motion.exists() else run


def _dpabi_id(table: Path) -> str:
    return table.stem.removeprefix("ROISignals_")


def _dpabi_session(table: Path, folder: Path) -> int:
    """From 1. Above the user's folder, only DPABI's own `S2_Results` counts, not an `S3_data`."""
    above = [part for part in folder.parent.parts if part.endswith("_Results")]
    parts = (*above, *table.parent.relative_to(folder.parent).parts)
    return next((int(match[1]) for part in parts if (match := _DPABI_SESSION.match(part))), 1)
