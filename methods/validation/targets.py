"""Which rows are positive, which negative, and which have no usable target."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from neurosieve.methods.errors import InputError, counted, listed

Labels = str | Sequence[str] | None

_PATIENT = re.compile(
    r"true|yes|pat|(patient|case|responder)s?|sz|sch?z|schizophreni[ac]|psychosis|fep"
)
_CONTROL = re.compile(
    r"false|no|ctr?l|con|hcs?|nc|cn|healthy|normal|(healthy|normal)?controls?|nonresponders?"
)
_FEWEST_FOR_REGRESSION = 5


@dataclass(frozen=True)
class Target:
    column: str
    values: pd.Series
    """Of the usable rows, under the table's index: 1 and 0 for classes, else the numbers."""
    reasons: pd.Series
    """Why each other row is left out, under the table's index."""
    positive: str = ""
    negative: str = ""

    @property
    def continuous(self) -> bool:
        return not self.positive

    @property
    def classes(self) -> tuple[str, ...]:
        return () if self.continuous else (self.negative, self.positive)


def resolve_target(
    table: pd.DataFrame,
    column: str,
    positive: Labels = None,
    negative: Labels = None,
    *,
    continuous: bool = False,
) -> Target:
    """Read a target from a table with `participant_id`, or say what stands in the way."""
    if column not in table:
        raise InputError(f"There is no column {column!r}; there are {listed(table.columns)}.")
    if continuous:
        return _continuous_target(table, column)
    spelt = table[column].dropna().map(_spelling)
    spelt = spelt[spelt != ""]
    groups = spelt.map(_group)
    names = spelt.groupby(groups).agg(lambda spellings: spellings.mode().iloc[0]).to_dict()
    sides = _sides(
        column, names, _chosen(column, names, positive), _chosen(column, names, negative)
    )
    positive_name, negative_name = (" + ".join(names[group] for group in side) for side in sides)
    for name, side in zip((positive_name, negative_name), sides, strict=True):
        people = table["participant_id"][groups.index[groups.isin(side)]].unique()
        if len(people) < 2:
            raise InputError(
                f"Only {people[0]} is {name!r} in column {column!r}: a class of one cannot be"
                " cross-validated."
            )
    used = groups.isin([*sides[0], *sides[1]])
    reasons = pd.Series(f"no value for {column}", index=table.index)
    for index, label in spelt[~used].items():
        reasons[index] = f"{column} is {label}, not {positive_name} or {negative_name}"
    values = groups[used].isin(sides[0]).astype(int)
    return Target(column, values, reasons.drop(values.index), positive_name, negative_name)


def _spelling(label: object) -> str:
    if isinstance(label, float) and label.is_integer():
        label = int(label)
    return " ".join(str(label).split())


def _group(label: str) -> str:
    return re.sub(r"^([+-]?\d+)\.0+$", r"\1", _spelling(label).casefold())


def _chosen(column: str, names: dict[str, str], labels: Labels) -> list[str]:
    wanted = [labels] if isinstance(labels, str) else list(labels or ())
    if absent := [repr(label) for label in wanted if _group(label) not in names]:
        raise InputError(
            f"Column {column!r} has no value {listed(absent)}; it holds {listed(names.values())}."
        )
    return list(dict.fromkeys(map(_group, wanted)))


def _sides(
    column: str, names: dict[str, str], positive: list[str], negative: list[str]
) -> tuple[list[str], list[str]]:
    held = listed(names.values())
    if len(names) < 2:
        raise InputError(f"Column {column!r} needs two groups, but holds {held or 'no value'}.")
    if both := set(positive) & set(negative):
        raise InputError(f"{listed(names[group] for group in both)} is both positive and negative.")
    if positive and negative:
        return positive, negative
    rest = [group for group in names if group not in positive + negative]
    if not rest:
        raise InputError(f"Every group of column {column!r} ({held}) is on the same side.")
    if positive or negative:
        if len(rest) > 1:
            raise InputError(
                f"Column {column!r} has {len(names)} groups ({held}). Name the one to compare with:"
                f" {'--negative' if positive else '--positive'} VALUE."
            )
        return positive or rest, negative or rest
    if len(rest) > 2:
        raise InputError(
            f"Column {column!r} has {len(names)} groups ({held}). Name two with --positive and"
            " --negative or, if it is a score, use `regress`."
        )
    # Only 0 and 1 speak for themselves: 1 and 2 are coded both ways round.
    low, high = sorted(rest, key=how_like_a_patient)
    if how_like_a_patient(low) < how_like_a_patient(high):
        return [high], [low]
    if set(rest) in ({"0", "1"}, {"-1", "1"}):
        return ["1"], [group for group in rest if group != "1"]
    raise InputError(f"Column {column!r} holds {held}. Say which is positive with --positive.")


def how_like_a_patient(group: str) -> int:
    """1 for a usual name of patients, -1 for one of controls, and otherwise 0."""
    word = re.sub(r"[\W_]+", "", group.casefold())
    return bool(_PATIENT.fullmatch(word)) - bool(_CONTROL.fullmatch(word))


def _continuous_target(table: pd.DataFrame, column: str) -> Target:
    numbers = pd.to_numeric(table[column], errors="coerce").astype(float)
    if len(text := table[column][numbers.isna()].dropna().unique()):
        raise InputError(
            f"Column {column!r} should hold numbers, but has {listed(text)}. For groups, use"
            " `classify`."
        )
    values = numbers[np.isfinite(numbers)]
    people = table["participant_id"][values.index].nunique()
    if people < _FEWEST_FOR_REGRESSION:
        raise InputError(
            f"{column!r} is known for {counted(people, 'person', 'people')}; regression needs"
            f" at least {_FEWEST_FOR_REGRESSION}."
        )
    if values.nunique() < 2:
        raise InputError(f"Column {column!r} has the same value for everyone.")
    reasons = pd.Series(f"no finite value for {column}", index=table.index)
    return Target(column, values, reasons.drop(values.index))
