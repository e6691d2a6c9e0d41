"""Which people, sessions and scans a run uses."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from neurosieve.interfaces.files import read_json
from neurosieve.methods.errors import InputError, listed
from neurosieve.pipelines.inputs.dataset import Dataset, Scan, Session

_FILTERED_SUFFIXES = {"t1w": "T1w", "bold": "bold", "dwi": "dwi"}
_SHORT_ENTITIES = {
    "subject": "sub",
    "session": "ses",
    "acquisition": "acq",
    "ceagent": "ce",
    "reconstruction": "rec",
    "direction": "dir",
}
_ENTITIES = {*_SHORT_ENTITIES.values(), "task", "run", "echo", "part", "suffix", "extension"}
# Queries that fMRIPrep's filter files hold, for scans that we do not use.
_OTHER_QUERIES = {"t2w", "flair", "fmap", "sbref", "roi", "pet", "asl"}
# A T1 in any other space has a template's size, so its volumes are not the person's.
_OWN_SPACES = (None, "anat", "T1w", "orig", "native", "individual", "scanner", "ACPC")

Filters = dict[str, dict[str, Any]]


def select(
    dataset: Dataset,
    participants: Sequence[str] = (),
    sessions: Sequence[str] = (),
    task: str | None = None,
    filter_file: Path | None = None,
    hidden: Collection[str] = (),
) -> Dataset:
    """Apply the command line's choices, then the rules for what is left to choose.

    Files with a `hidden` name are not used.
    """
    kept = _labelled(dataset.sessions, "participant_id", "sub-", participants)
    kept = _labelled(kept, "session_id", "ses-", sessions)
    kept = [_without(session, hidden) for session in kept]
    filters = _read_filters(filter_file) if filter_file else {}
    filtered = list(filters)
    tasks = sorted({scan.entities.get("task", "") for session in kept for scan in session.bold})
    if task is not None:
        task = task.removeprefix("task-")
        if task not in tasks:
            raise InputError(f"No BOLD run has task-{task}. Tasks here: {listed(tasks) or 'none'}.")
        filters.setdefault("bold", {})["task"] = task
    resting = [name for name in tasks if name.lower().startswith("rest")]
    filters.setdefault("bold", {}).setdefault("task", resting)
    notes = []
    if tasks and not filters["bold"]["task"]:
        notes.append(f"No BOLD task begins with 'rest'. --task-id can name one of {listed(tasks)}.")
    chosen = [_choose_scans(session, filters) for session in kept]
    notes += [
        f"No {suffix} scan passes the filter file."
        for suffix in filtered
        if not any(session.scans[suffix] for session in chosen)
    ]
    return replace(dataset, sessions=_with_order_noted(chosen), notes=tuple(notes))


def _without(session: Session, hidden: Collection[str]) -> Session:
    scans = {
        suffix: tuple(scan for scan in scans if scan.path.name not in hidden)
        for suffix, scans in session.scans.items()
    }
    return replace(session, scans=scans)


def _with_order_noted(sessions: Sequence[Session]) -> tuple[Session, ...]:
    by_person = defaultdict(list)
    for session in sessions:
        by_person[session.participant_id].append(session)
    for visits in by_person.values():
        if len(visits) > 1:
            order = listed(visit.session_id or "the scans outside a session" for visit in visits)
            note = f"Models and tests take the first usable of {order}."
            visits[0] = replace(visits[0], notes=(*visits[0].notes, note))
    return tuple(session for visits in by_person.values() for session in visits)


def _labelled(
    sessions: Sequence[Session], column: str, prefix: str, labels: Sequence[str]
) -> list[Session]:
    wanted = {prefix + label.removeprefix(prefix) for label in labels}
    present = {session.ids.get(column) for session in sessions}
    if absent := sorted(wanted - present):
        known = listed(sorted(filter(None, present))) or f"no {prefix}* folders"
        raise InputError(f"The dataset has no {listed(absent)}. It has {known}.")
    return [session for session in sessions if not wanted or session.ids.get(column) in wanted]


def _read_filters(path: Path) -> Filters:
    filters: Filters = {}
    for query, entities in read_json(path).items():
        if query.lower() in _OTHER_QUERIES:
            continue
        if query.lower() not in _FILTERED_SUFFIXES or not isinstance(entities, dict):
            raise InputError(f"{path.name}: {query!r} should be t1w, bold or dwi, with entities.")
        short = {_SHORT_ENTITIES.get(key) or key: value for key, value in entities.items()}
        short.pop("datatype", None)
        if unknown := sorted(short.keys() - _ENTITIES):
            raise InputError(f"{path.name}: {listed(unknown)} is not a BIDS entity of {query}.")
        filters[_FILTERED_SUFFIXES[query.lower()]] = short
    return filters


def _matches(found: str | None, wanted: Any) -> bool:
    """As in pybids: null is an absent entity, "*" any value, and a list any of its values."""
    if isinstance(wanted, list):
        return any(_matches(found, one) for one in wanted)
    if found is None or wanted is None:
        return found is wanted
    if isinstance(wanted, int):
        return found.isdigit() and int(found) == wanted
    return wanted in ("*", found)


def _choose_scans(session: Session, filters: Mapping[str, Mapping[str, Any]]) -> Session:
    chosen = dict(session.scans)
    notes = []
    for suffix in _FILTERED_SUFFIXES.values():
        wanted = filters.get(suffix, {}).items()
        scans = [
            scan
            for scan in session.scans.get(suffix, ())
            if all(_matches(scan.entities.get(key), value) for key, value in wanted)
        ]
        usable = _one_per_acquisition([s for s in scans if s.entities.get("part", "mag") == "mag"])
        if suffix == "T1w":
            usable = [scan for scan in usable if scan.entities.get("space") in _OWN_SPACES][:1]
        if usable and len(usable) < len(scans):
            names = listed(scan.path.name for scan in usable)
            notes.append(f"Of {len(scans)} {suffix} files, uses {names}.")
        tasks = sorted({scan.entities.get("task", "") for scan in usable})
        if suffix == "bold" and len(tasks) > 1:
            notes.append(f"Averages the tasks {listed(tasks)}; --task-id chooses one.")
        chosen[suffix] = tuple(usable)
    return replace(session, scans=chosen, notes=tuple(notes))


def _one_per_acquisition(scans: Sequence[Scan]) -> list[Scan]:
    """Of several echoes, BOLD takes the second, usually the nearest 30 ms; others the first."""
    acquisitions: dict[frozenset[tuple[str, str]], list[Scan]] = {}
    for scan in scans:
        shared = {k: v for k, v in scan.entities.items() if k not in ("echo", "extension", "part")}
        acquisitions.setdefault(frozenset(shared.items()), []).append(scan)
    return [
        next(
            (
                s
                for s in echoes
                if s.entities["suffix"] == "bold" and _matches(s.entities.get("echo"), 2)
            ),
            echoes[0],
        )
        for echoes in acquisitions.values()
    ]
