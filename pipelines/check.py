"""`neurosieve check`: what a dataset supports and what is wrong with it, from headers alone."""

import re
from argparse import Namespace
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from neurosieve.interfaces.participants import id_key, notes_on, without_features
from neurosieve.methods.errors import InputError, counted, listed
from neurosieve.pipelines.console import say
from neurosieve.pipelines.inputs.dataset import Dataset, Session
from neurosieve.pipelines.inputs.names import check_labels
from neurosieve.pipelines.plan import make_plan
from neurosieve.pipelines.stages.stage import Stage

_WHOSE_FILE = re.compile(r"sub-[^\s_]+_(?:ses-[^\s_]+_)?(?=\S*\.\w)")


@dataclass
class Inspection:
    faults: dict[tuple[str, Session], str] = field(default_factory=dict)
    """By stage name and session."""
    notes: list[tuple[Session, str]] = field(default_factory=list)


def inspect_sessions(stages: Sequence[Stage]) -> Inspection:
    inspection = Inspection()
    for stage in stages:
        if stage.check is None:
            continue
        for session in stage.sessions or ():
            try:
                check_labels(session)
                notes = list(stage.check(session) or ())
            except InputError as error:
                inspection.faults[stage.name, session] = str(error)
            else:
                inspection.notes += [(session, note) for note in notes]
    sessions = dict.fromkeys(session for stage in stages for session in stage.sessions or ())
    inspection.notes += [(session, note) for session in sessions for note in session.notes]
    return inspection


def say_grouped(
    heading: str, remarks: Sequence[tuple[Session, str]], style: str | None = None, most: int = 8
) -> None:
    """One line for each remark, with everyone whom it concerns."""
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for session, remark in remarks:
        groups[_WHOSE_FILE.sub("*_", remark)].setdefault(session.label, remark)
    if groups:
        say(heading, style)
    for pattern, concerned in groups.items():
        remark = pattern if len(concerned) > 1 else next(iter(concerned.values()))
        say(f"  {listed(concerned, most)}: {remark}")


def say_inspection(inspection: Inspection) -> None:
    say_grouped("Notes", inspection.notes, most=3)
    faults = [(session, fault) for (_, session), fault in inspection.faults.items()]
    say_grouped("Faults", faults, "red")


def check(arguments: Namespace) -> int:
    plan = make_plan(arguments, Path("OUT").absolute())
    sessions = plan.dataset.sessions
    people = counted(len({session.participant_id for session in sessions}), "participant")
    say(f"{plan.dataset.root}: {people}, {counted(len(sessions), 'session')}")
    inspection = inspect_sessions(plan.stages)
    for name, stages in plan.studies.items():
        given = {session for stage in stages for session in stage.sessions or ()}
        faulty = {s for stage, s in inspection.faults if stage in {one.name for one in stages}}
        say(f"  {name}: {len(given - faulty)} of {len(given)} sessions with its scans can run")
        if lacking := [s.label for s in sessions if s not in given and s not in plan.left_out]:
            say(f"    Without its scans: {listed(lacking)}")
    for name in plan.unsupported:
        say(f"  {name}: no scans for it")
    table_notes = _table_notes(plan.dataset, bool(arguments.participant_label))
    for note in (*plan.dataset.notes, *plan.notes, *table_notes):
        say(note)
    say_inspection(inspection)
    asked_in_vain = bool(arguments.study and plan.unsupported)
    return int(bool(inspection.faults) or not plan.studies or asked_in_vain)


def _table_notes(dataset: Dataset, is_subset: bool) -> list[str]:
    if dataset.participants is None:
        return []
    table = dataset.people
    people = list(dict.fromkeys(session.participant_id for session in dataset.sessions))
    known = set(table["participant_id"].map(id_key))
    notes = notes_on(table)
    if unlisted := [person for person in people if id_key(person) not in known]:
        notes.append(f"Not in {dataset.participants.name}: {listed(unlisted)}.")
    if not is_subset and (unscanned := without_features(table, people)):
        names = listed(row["participant_id"] for row in unscanned)
        notes.append(f"In {dataset.participants.name}, but without scans: {names}.")
    return notes
