"""Tables with a row per person, and joining them to features by ID."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

from neurosieve.interfaces.numbers import (
    MISSING_CODES,
    decimal_marks,
    is_number,
    missing_codes,
    parse_numbers,
)
from neurosieve.interfaces.tables import (
    FREESURFER_ID,
    ID_NAMES,
    SESSION_NAMES,
    is_identifier,
    read_table,
    squash,
)
from neurosieve.methods.errors import InputError, listed
from neurosieve.methods.features import FeatureSet

ID_COLUMNS = ("participant_id", "session_id")
_USUAL_NAMES = {
    "session_id": SESSION_NAMES,
    "age": ("age", "currentage", "ageyears", "ageatscan"),
    "sex": ("sex", "gender"),
    "site": ("site", "siteid"),
    "education": ("education", "educationyears", "yearsofeducation", "educ"),
    "tiv_ml": ("tivml",),
    "tbv_ml": ("tbvml",),
    "mean_fd": ("meanfd",),
}
_YEARS = "y|yrs?|years?"
_UNITS = {"age": _YEARS, "education": _YEARS, "tiv_ml": "ml", "tbv_ml": "ml", "mean_fd": "mm"}
_WITH_UNIT = r"^[\d.,]+ ?([^\W\d_]+|%)$"
_SUMMARY_ROWS = ("total", "totals", "sum", "mean", "average", "median")
_SEXES = {"m": "M", "male": "M", "f": "F", "female": "F"}

Exclusion = dict[str, str]
"""`participant_id` and `reason`, and `session_id` where there is one."""


def read_participants(path: Path | str) -> pd.DataFrame:
    """Read a table of people: labels, covariates or features.

    The ID column becomes `participant_id`, spelt as it was. Usual columns get their usual names
    (`Gender` becomes `sex`), and labels that differ only in case become one.
    """
    path = Path(path)
    table = read_table(path)
    table = table.rename(columns={_id_column(table, path): "participant_id"})
    table = table.drop(columns="", errors="ignore")
    squashed = {squash(column): column for column in table.columns}
    for usual, spellings in _USUAL_NAMES.items():
        found = [squashed[spelling] for spelling in spellings if spelling in squashed]
        if found and usual not in table:
            table = table.rename(columns={found[0]: usual})
    if len(nameless := table[table["participant_id"].isna()]):
        values = listed(nameless.iloc[0].dropna(), 4) or "no values either"
        raise InputError(f"{path.name} has a row with no participant ID: {values}.")
    if sums := [label for label in table["participant_id"] if squash(label) in _SUMMARY_ROWS]:
        raise InputError(f"{path.name} has a row for {listed(sums)}, which is nobody. Delete it.")
    named = pd.DataFrame(map(split_name, table["participant_id"]))
    table = table.assign(**named.fillna(table.filter(["session_id"])))
    repeated = _keys(table, by_session="session_id" in table).duplicated()
    if repeated.any():
        names = table["participant_id"][repeated].unique()
        raise InputError(
            f"{path.name} lists {listed(names)} more than once. Visits need a session_id each."
        )
    return _without_codes(_tidy_text(table), path)


def _without_codes(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    numbers = table.select_dtypes("number").drop(columns="site", errors="ignore")
    found = []
    for name in numbers.columns[np.isin(numbers.to_numpy(float), MISSING_CODES).any(axis=0)]:
        if codes := missing_codes(numbers[name].to_numpy(float)):
            table[name] = numbers[name].mask(numbers[name].isin(codes))
            found += [f"{code:g} in {name}" for code in codes]
    if found:
        table.attrs["notes"] = [f"{path.name} has codes that are read as missing: {listed(found)}."]
    return table


def notes_on(table: pd.DataFrame) -> list[str]:
    """What `read_participants` changed that the user should hear of."""
    return list(table.attrs.get("notes", ()))


def split_name(label: str) -> dict[str, str]:
    """`sub-01_ses-2` is a session of `sub-01`; any other name is a participant."""
    found = re.fullmatch(r"(.+)_(ses-[a-zA-Z0-9]+)", label)
    if found is None or ".long." in label:
        return {"participant_id": label}
    return {"participant_id": found[1], "session_id": found[2]}


def _id_column(table: pd.DataFrame, path: Path) -> str:
    squashed = {squash(column): column for column in table.columns}
    for name in ID_NAMES:
        if name in squashed:
            return str(squashed[name])
    if FREESURFER_ID.fullmatch(table.columns[0]):
        return str(table.columns[0])
    if "" in table and not _are_row_numbers(table[""]):
        return ""
    raise InputError(
        f"{path.name} has no ID column: call it participant_id. Its columns are"
        f" {listed(name or 'the row numbers' for name in table.columns)}."
    )


def _are_row_numbers(cells: pd.Series) -> bool:
    """pandas and R save them, less any rows that were dropped; a join on them pairs strangers."""
    return set(cells) <= set(map(str, range(2 * len(cells) + 1)))


def _tidy_text(table: pd.DataFrame) -> pd.DataFrame:
    content = table.drop(columns=list(ID_COLUMNS), errors="ignore")
    text = content.select_dtypes(exclude="number")
    # One word across a whole row, such as "Disenrolled", does not make ages text.
    one_word = (text.nunique(axis=1, dropna=False) == 1) & (text.shape[1] == content.shape[1] > 1)
    for name in text:
        column = table[name]
        cells = column.mask(one_word).fillna("").tolist()
        if name in _UNITS:
            cells = [re.sub(rf"(?i)(?<=\d) ?({_UNITS[name]})$", "", cell) for cell in cells]
        may_be_numbers = any(cells) and not is_identifier(name)
        numbers = parse_numbers(cells, name, decimal_marks(cells)) if may_be_numbers else None
        if numbers is not None:
            table[name] = numbers
            continue
        folded = column.map(
            lambda cell: " ".join(normalize("NFKC", cell).casefold().split()), na_action="ignore"
        )
        commonest = column.groupby(folded).agg(lambda spellings: spellings.mode().iloc[0]).to_dict()
        table[name] = folded.map(commonest | _SEXES if name == "sex" else commonest)
    return table


def find_column(table: pd.DataFrame, name: str) -> str:
    """The column that a user means by `name`, whatever its case. It must be numbers or labels."""
    wanted = squash(name)
    aliases = [usual for usual, spellings in _USUAL_NAMES.items() if wanted in spellings]
    matches = [name] if name in table else [c for c in table.columns if squash(c) == wanted]
    matches = matches or [usual for usual in aliases if usual in table]
    if len(matches) != 1:
        near = matches or difflib.get_close_matches(name, table.columns)
        hint = f"Did you mean {listed(near)}?" if near else f"There are {listed(table.columns)}."
        raise InputError(f"The table has no column {name!r}. {hint}")
    column = table[matches[0]].dropna()
    if not pd.api.types.is_numeric_dtype(column):
        numeric = column.map(is_number).astype(bool)
        if numeric.mean() > 0.5 and not numeric.all() and column[numeric].nunique() > 5:
            raise InputError(
                f"Column {matches[0]!r} holds numbers, but also"
                f" {listed(column[~numeric].unique())}. Correct those cells, or write n/a."
            )
        units = column.astype(str).str.extract(_WITH_UNIT)[0]
        if units.notna().all() and units.nunique() == 1 and column.nunique() > 5:
            raise InputError(
                f"Column {matches[0]!r} holds numbers with a unit, such as {column.iloc[0]!r}."
                " Leave the unit out."
            )
    return str(matches[0])


def id_key(label: str, prefix: str = "sub") -> str:
    """IDs are text: `sub-01` is `01`, which is not `1`."""
    return re.sub(rf"^{prefix}[-_]", "", label.strip().casefold())


def _keys(rows: pd.DataFrame, by_session: bool) -> pd.Index:
    keys = rows["participant_id"].map(id_key)
    if by_session:
        keys = keys + "/" + rows["session_id"].fillna("").map(lambda label: id_key(label, "ses"))
    return pd.Index(keys)


def match_rows(rows: pd.DataFrame, table: pd.DataFrame) -> np.ndarray:
    """Each row's position in the table, or -1."""
    by_session = "session_id" in rows and "session_id" in table
    known = _keys(table, by_session)
    if known.has_duplicates:
        names = table["participant_id"][known.duplicated()].unique()
        raise InputError(
            f"The participants table has several sessions of {listed(names)}, but the features"
            " have no session_id."
        )
    positions = known.get_indexer(_keys(rows, by_session))
    if (positions < 0).all():
        if by_session and _keys(rows, False).isin(_keys(table, False)).any():
            ours, theirs = (listed(t["session_id"].dropna().unique()) for t in (rows, table))
            raise InputError(
                f"The sessions in the participants table ({theirs}) are not those of the data"
                f" ({ours}). Make them agree, or rename that column."
            )
        raise InputError(
            f"No ID is in both the participants table ({listed(table['participant_id'], 3)}) and"
            f" the data ({listed(rows['participant_id'], 3)}). IDs are text: leading zeros count."
        )
    return np.asarray(positions)


def disagreements(first: pd.DataFrame, second: pd.DataFrame, name: str) -> list[str]:
    """Whom two tables give different values of a column. Another coding is no difference."""
    by_session = "session_id" in first and "session_id" in second
    sides = (table.assign(_key=_keys(table, by_session)) for table in (first, second))
    both = pd.merge(*(side[["_key", "participant_id", name]].dropna() for side in sides), on="_key")
    ours, theirs = both[f"{name}_x"], both[f"{name}_y"]
    pairs = len(set(zip(ours, theirs, strict=True)))
    if pairs == ours.nunique() == theirs.nunique() < len(both) / 2 and set(ours) != set(theirs):
        return []
    if pd.api.types.is_numeric_dtype(ours) and pd.api.types.is_numeric_dtype(theirs):
        differ = ~np.isclose(ours, theirs, rtol=0.01, atol=0.01 * np.nan_to_num(theirs.std()))
    else:
        left, right = (side.astype(str).str.casefold() for side in (ours, theirs))
        differ = ((left != right) & (left.isin(right) | right.isin(left))).to_numpy()
    cells = zip(both["participant_id_x"][differ], ours[differ], theirs[differ], strict=True)
    return [f"{person} ({one} or {other})" for person, one, other in cells]


def join_participants(
    features: FeatureSet, table: pd.DataFrame
) -> tuple[FeatureSet, list[Exclusion]]:
    """Add the table's columns to the features' rows, and name the rows that it lacks."""
    positions = match_rows(features.rows, table)
    unmatched = exclusions_of(features.rows[positions < 0], "not in the participants table")
    kept = features.take(np.flatnonzero(positions >= 0))
    added = table.iloc[positions[positions >= 0]].reset_index(drop=True)
    added = added.drop(columns=list(ID_COLUMNS), errors="ignore")
    rows = pd.concat([kept.rows.drop(columns=added.columns, errors="ignore"), added], axis=1)
    return replace(kept, rows=rows), unmatched


def without_features(table: pd.DataFrame, ids: Iterable[str]) -> list[Exclusion]:
    """The people in the table who are not among these IDs."""
    present = set(map(id_key, ids))
    absent = table[~table["participant_id"].map(id_key).isin(present)]
    return exclusions_of(absent, "in the participants table, but has no features")


def first_sessions(features: FeatureSet) -> FeatureSet:
    """One row per person, so that nobody counts twice in a test."""
    return features.take(np.flatnonzero(~features.rows["participant_id"].duplicated()))


def exclusions_of(rows: pd.DataFrame, reason: str) -> list[Exclusion]:
    ids = rows[[column for column in ID_COLUMNS if column in rows]]
    return [{**row.dropna().to_dict(), "reason": reason} for _, row in ids.iterrows()]
