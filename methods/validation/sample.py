"""The rows of an analysis, as the arrays that the folds work on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from neurosieve.methods.errors import InputError, listed
from neurosieve.methods.features import FeatureSet
from neurosieve.methods.images import Array

Coding = Mapping[str, Sequence[str] | None]
"""For each column, its categories, or None if it holds numbers."""


@dataclass(frozen=True)
class Sample:
    features: tuple[FeatureSet, ...]
    """With the same rows. Several are fused by stacking."""
    target: Array
    continuous: bool
    people: Array
    """Numbered from 0. Rows with one number always share a fold."""
    sites: Array
    """Numbered from 0; -1 for a site that the model has not seen."""
    covariates: Array
    """Rows x columns, NaN where missing."""
    offset: FeatureSet | None = None
    """Columns that predict a continuous target first, leaving the remainder to the features."""

    @property
    def site_count(self) -> int:
        return int(self.sites.max()) + 1

    def of_columns(self, columns: FeatureSet) -> "Sample":
        """The same people and target, known only by these columns."""
        return replace(self, features=(columns,), covariates=self.covariates[:, :0], offset=None)


def coding_of(rows: pd.DataFrame, columns: Sequence[str]) -> Coding:
    return {
        column: None
        if pd.api.types.is_numeric_dtype(rows[column]) and column != "site"
        else sorted(set(_categories(rows[column]).dropna()))
        for column in columns
    }


def _categories(column: pd.Series, known: Sequence[str] = ()) -> pd.Series:
    def name(cell: object) -> str:
        if not isinstance(cell, float):
            return str(cell).casefold()
        # Models of release 0.1.0 know a number by its first six digits.
        exact, rounded = f"{cell:.15g}", f"{cell:g}"
        return rounded if rounded in known and "e" in rounded else exact

    return column.astype(object).map(name, na_action="ignore")


def encode(rows: pd.DataFrame, coding: Coding) -> FeatureSet:
    """Numbers as they are, and one indicator for each category."""
    if absent := [column for column in coding if column not in rows]:
        raise InputError(f"The covariates {listed(absent)} are needed, but are not in the table.")
    columns = {}
    for column, categories in coding.items():
        cells = rows[column] if categories is None else _categories(rows[column], categories)
        if categories is None:
            numbers = pd.to_numeric(cells, errors="coerce").astype(float)
            known = np.isfinite(numbers)
            columns[column] = numbers
        else:
            known = cells.isin(categories)
            for category in categories:
                columns[f"{column}={category}"] = (cells == category).astype(float).where(known)
        if len(strange := cells[~known].dropna().unique()):
            expected = "finite numbers" if categories is None else listed(categories)
            raise InputError(f"Column {column!r} should hold {expected}, not {listed(strange)}.")
    values = pd.DataFrame(columns, index=rows.index).to_numpy(float)
    return FeatureSet(values, rows[["participant_id"]], tuple(columns))


def site_names(rows: pd.DataFrame, known: Sequence[str] = ()) -> list[str]:
    return sorted(set(_sites(rows, known)))


def site_numbers(rows: pd.DataFrame, names: Sequence[str]) -> Array:
    return np.asarray(pd.Index(names).get_indexer(_sites(rows, names)))


def _sites(rows: pd.DataFrame, known: Sequence[str] = ()) -> pd.Series:
    """Rows without a site count as one more site."""
    if "site" not in rows:
        return pd.Series("n/a", index=rows.index)
    return _categories(rows["site"], known).fillna("n/a")
