"""PANSS scores at two visits, from a dataset's sessions, phenotype or participants tables."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from neurosieve.interfaces.participants import id_key, read_participants
from neurosieve.interfaces.tables import read_table, read_text, squash
from neurosieve.methods.errors import InputError, listed
from neurosieve.methods.rest.response import FLOORS
from neurosieve.methods.rest.settings import ResponseSettings
from neurosieve.pipelines.inputs.dataset import FIRST_SESSIONS, Dataset

_COUNTED = ("", "v", "visit", "t", "tp", "time", "timepoint", "s", "ses", "session", "scan", "wave")
_SHORT_FORMS = {"pansstotal": "pansstot", "pansspositive": "pansspos", "panssnegative": "panssneg"}


@dataclass(frozen=True)
class Scores:
    by_scale: dict[str, pd.DataFrame]
    """The columns `baseline` and `follow_up`, by `id_key`."""
    visits: tuple[str, str]


def read_scores(dataset: Dataset, settings: ResponseSettings) -> Scores | None:
    """None if there are no scores at two visits.

    A table has a row for each session, or else a column for each visit (`panss_total_week8`).
    """
    records = pd.DataFrame(
        [record for table in _tables(dataset, settings) for record in _records(table, settings)],
        columns=["by_session", "scale", "person", "visit", "score"],
    )
    if records["by_session"].any():
        records = records[records["by_session"]]
    if records["visit"].nunique() < 2:
        return None
    visits = choose_visits(sorted(set(records["visit"])), settings)
    records = records[records["visit"].isin(visits)].drop_duplicates()
    if len(clashes := records[records.duplicated(["scale", "person", "visit"])]):
        people = listed(f"sub-{person}" for person in clashes["person"].unique())
        raise InputError(f"The tables disagree on the PANSS scores of {people}.")
    by_scale = {}
    for scale in FLOORS:
        wide = records[records["scale"] == scale].pivot(
            index="person", columns="visit", values="score"
        )
        paired = wide.reindex(columns=visits).set_axis(["baseline", "follow_up"], axis=1).dropna()
        if len(paired):
            by_scale[scale] = paired
    return Scores(by_scale, visits) if by_scale else None


def visit_key(label: str) -> str:
    return squash(id_key(label, "ses"))


def choose_visits(labels: Sequence[str], settings: ResponseSettings) -> tuple[str, str]:
    """The baseline and the follow-up, where the settings or the labels leave no doubt."""
    first, last = (
        visit_key(label) if label else None for label in (settings.baseline, settings.follow_up)
    )
    if absent := {first, last} - {None, *labels}:
        raise InputError(f"No scores are from the visit {listed(absent)}: only {listed(labels)}.")
    earlier = [label for label in labels if label != last]
    first = first or (earlier[0] if len(earlier) == 1 else earliest(earlier))
    later = [label for label in labels if label != first]
    last = last or (later[0] if len(later) == 1 else None)
    if first is None or last is None or first == last:
        raise InputError(
            f"There are PANSS scores for {listed(labels)}. Name two of these visits in"
            " response.baseline and response.follow_up."
        )
    return first, last


def earliest(labels: Sequence[str]) -> str | None:
    """The label that says baseline, or the start of a numbered series: `week0`, `visit1`."""
    named = [label for label in labels if label.startswith(FIRST_SESSIONS)]
    if len(named) == 1:
        return named[0]
    numbered = [match for label in labels if (match := re.fullmatch(r"(\D*)(\d+)(\D*)", label))]
    if len(numbered) == len(labels) and len({(match[1], match[3]) for match in numbered}) == 1:
        lowest = min(numbered, key=lambda match: int(match[2]))
        # `visit1` is a first visit, but `month1` is a month into treatment.
        start = int(lowest[1] in _COUNTED and not lowest[3])
        return lowest[0] if int(lowest[2]) <= start else None
    return None


def _stems(settings: ResponseSettings) -> dict[str, str]:
    """The scale of each spelling, the longest first."""
    stems = {squash(getattr(settings, scale)): scale for scale in FLOORS}
    return stems | {short: stems[full] for full, short in _SHORT_FORMS.items() if full in stems}


def _tables(dataset: Dataset, settings: ResponseSettings) -> Iterator[pd.DataFrame]:
    def has_scores(path: Path) -> bool:
        start = squash(read_text(path)[:100_000]) if path.exists() else ""
        return any(stem in start for stem in _stems(settings))

    if dataset.participants is not None:
        yield dataset.people
    for path in filter(has_scores, sorted(dataset.root.glob("phenotype/*.tsv"))):
        yield read_participants(path)
    for path in filter(has_scores, sorted(dataset.root.glob("sub-*/sub-*_sessions.tsv"))):
        yield read_table(path).assign(participant_id=path.parent.name)


def _records(
    table: pd.DataFrame, settings: ResponseSettings
) -> Iterator[tuple[bool, str, str, str, float]]:
    stems = _stems(settings)
    for column in table:
        stem = next((stem for stem in stems if squash(column).startswith(stem)), None)
        if stem is None:
            continue
        visit = squash(column).removeprefix(stem).removeprefix("score").removeprefix("ses")
        by_session = not visit and "session_id" in table
        # `panss_pos_3` is an item of the scale, not its score at a third visit.
        is_item = visit.isdigit() and visit not in (settings.baseline, settings.follow_up)
        if not by_session and (not visit or is_item):
            continue
        rows = table.dropna(subset=[column, *(["session_id"] if by_session else [])])
        scores = pd.to_numeric(rows[column], errors="coerce")
        if scores.isna().any():
            text = listed(rows[column][scores.isna()].unique())
            raise InputError(f"Column {column!r} should hold scores or n/a, but has {text}.")
        visits = rows["session_id"].map(visit_key) if by_session else [visit] * len(rows)
        for person, label, score in zip(rows["participant_id"], visits, scores, strict=True):
            yield by_session, stems[stem], id_key(person), label, float(score)
