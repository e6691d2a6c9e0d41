"""Which rows are one person, whatever their IDs say. A person in two folds tests themselves."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from neurosieve.methods.errors import listed
from neurosieve.methods.features import FeatureSet
from neurosieve.methods.images import Array

_FEWEST_VALUES_IN_A_COPY = 10
_FEWEST_PEOPLE = 5
_MOST_VISITS = 6
_PERSON_COLUMN = re.compile(
    r"(?i)(src[\W_]*)?(participant|subject|subj|sub|patient|person)[\W_]*(id|no|number|code|key)?"
    r"|ursi|guid|rid|ptid|mrn"
)
_BIDS_ENTITIES = r"(?<=.)_(ses|run|acq|rec|task|dir|echo)-[a-z0-9]+"
_ENDING = r"(.+?)([-_. ][^-_. ]+|(?<=\d)[a-z]+\d*|)$"
_NUMBERED_VISIT = r"[-_. ]?(v|visit|tp|mr|ses|session|scan|wk|week)\d+"
_DATE = r"[-_. ](19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d$"

Pairs = Iterator[tuple[int, int]]


def number_people(
    rows: pd.DataFrame, sets: Sequence[FeatureSet], classes: Array | None, by_id: bool
) -> tuple[Array, list[str]]:
    """Each row's person, numbered from 0, and a note on each kind of ID that was joined."""
    ids = rows["participant_id"].to_numpy()
    people, notes = pd.factorize(ids)[0], []
    copies = [("have identical features", _identical_rows(features)) for features in sets]
    for evidence, pairs in (*copies, *(_visits(rows, classes) if by_id else ())):
        joined = []
        for first, second in pairs:
            kept, merged = sorted(people[[first, second]])
            if kept != merged:
                people[people == merged] = kept
                joined.append(f"{ids[first]} and {ids[second]}")
        if joined:
            notes.append(f"These {evidence}, and were kept in one fold: {listed(joined)}.")
    return pd.factorize(people)[0], notes


def _visits(rows: pd.DataFrame, classes: Array | None) -> Iterator[tuple[str, Pairs]]:
    # Each group or site may be numbered from 1, so a shared number alone is not one person.
    traits = rows.filter(["sex", "site"]).assign(side=0 if classes is None else classes)
    for name in filter(_PERSON_COLUMN.fullmatch, rows.columns.drop("participant_id")):
        if rows[name].nunique() >= _FEWEST_PEOPLE:
            yield f"have one {name}", _sharing(rows[name], traits)
    for stems in _stems(rows["participant_id"].astype(str).str.casefold()):
        yield "look like visits of one person", _sharing(stems, traits)


def _stems(ids: pd.Series) -> Iterator[pd.Series]:
    """The IDs without what names a visit, in each way that labs and tools name them."""
    # FreeSurfer's longitudinal runs are called SCAN.long.PERSON.
    parts = ids.str.partition(".long.")
    yield parts[2].where(parts[2] != "")
    yield (scans := parts[0].str.replace(_BIDS_ENTITIES, "", regex=True))
    parts = scans.str.extract(_ENDING)
    if parts[1].nunique() == 1:
        scans = parts[0]  # Such as the _T1w of every file's name.
    parts = scans.str.replace(_DATE, "_date", regex=True).str.extract(_ENDING)
    stems, endings = parts[0], parts[1]
    # A visit's ending follows many stems, and a stem has few. A site has many serial numbers.
    common = (endings != "") & (stems.groupby(endings).transform("nunique") >= _FEWEST_PEOPLE)
    few = endings[stems.isin(stems[common])].nunique() <= _MOST_VISITS
    named = endings.str.fullmatch(_NUMBERED_VISIT) & (stems[common].nunique() >= _FEWEST_PEOPLE)
    yield stems.where(named | (common & few), scans)


def _sharing(labels: pd.Series, traits: pd.DataFrame) -> Pairs:
    groups = traits.assign(label=labels).groupby(["label", *traits], dropna=False).ngroup()
    first_with: dict[int, int] = {}
    for index in np.flatnonzero(labels.notna()).tolist():
        yield first_with.setdefault(groups.iat[index], index), index


def _identical_rows(features: FeatureSet) -> Pairs:
    first_with: dict[int, int] = {}
    for index, row in enumerate(features.values):
        first = first_with.setdefault(hash(row.tobytes()), index)
        if first != index and len(np.unique(row)) >= _FEWEST_VALUES_IN_A_COPY:
            yield first, index
