"""From a saved feature set and a participants table to the groups that are compared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from neurosieve.interfaces.participants import (
    find_column,
    first_sessions,
    join_participants,
    read_participants,
)
from neurosieve.interfaces.storage import load_features
from neurosieve.interfaces.tables import squash
from neurosieve.methods.errors import InputError
from neurosieve.methods.features import FeatureSet
from neurosieve.methods.images import Array
from neurosieve.methods.stats.design import Design, make_design
from neurosieve.methods.stats.scratch import mapped_rows
from neurosieve.methods.validation.targets import Labels, resolve_target


@dataclass(frozen=True)
class Comparison:
    """What is tested, in the words of the participants table."""

    target: str
    positive: Labels = None
    negative: Labels = None
    continuous: bool = False
    levels: Sequence[str] = ()
    """Groups to compare in one F-test, the reference first, in place of positive and negative."""
    covariates: Sequence[str] = ()
    optional_covariates: Sequence[str] = ()
    """Each is used where its column exists."""


@dataclass(frozen=True)
class Groups:
    """One row a person, each with a value of the target."""

    features: FeatureSet
    """Its `rows` hold the participants' columns."""
    target: pd.Series
    """Categorical with the reference first, or numbers."""
    covariates: pd.DataFrame

    @property
    def continuous(self) -> bool:
        return not isinstance(self.target.dtype, pd.CategoricalDtype)

    @cached_property
    def design(self) -> Design:
        return make_design(self.target, self.covariates)

    @property
    def sites(self) -> Array | None:
        return pd.factorize(self.covariates["site"])[0] if "site" in self.covariates else None

    def symptoms(self, names: Sequence[str] | None) -> pd.DataFrame:
        """These scores, or PANSS's. The reference group's are blanked.

        Over patients and controls together, any group difference would pass for a correlation.
        """
        rows = self.features.rows
        if names is None:
            names = [c for c in rows.select_dtypes("number") if squash(c).startswith("panss")]
        scores = rows[symptom_columns(rows, names)]
        scores = scores.drop(columns=[self.target.name, *self.covariates], errors="ignore")
        return scores if self.continuous else scores.where(self.target.cat.codes > 0, axis=0)

    def describe(self) -> str:
        if self.continuous:
            tested = f"the slope on {self.target.name} (n = {len(self.target)})"
        else:
            sizes = self.target.value_counts(sort=False)
            reference, *others = (f"{group} (n = {n})" for group, n in sizes.items())
            tested = (
                f"{others[0]} minus {reference}"
                if len(others) == 1
                else f"any difference between {_in_prose([*others, reference])}"
            )
        names = list(self.covariates)
        adjusted = f"adjusted for {_in_prose(names)}" if names else "with no covariates"
        gaps = [
            f"{name} is missing for {missing} of {len(self.target)}; the mean stands in."
            for name, missing in self.covariates.isna().sum().items()
            if missing
        ]
        return " ".join([f"Tested: {tested}, {adjusted}.", *gaps])

    def effect(self, statistic: float) -> str:
        """What a significant statistic says of a measure, such as `is lower in SZ than in HC`."""
        if self.continuous:
            return f"{'rises' if statistic > 0 else 'falls'} with {self.target.name}"
        reference, *others = self.target.cat.categories
        if len(others) > 1:
            return "differs between the groups"
        return f"is {'higher' if statistic > 0 else 'lower'} in {others[0]} than in {reference}"


def _in_prose(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def symptom_columns(table: pd.DataFrame, names: Sequence[str]) -> list[str]:
    columns = list(dict.fromkeys(find_column(table, name) for name in names))
    for column in columns:
        if not pd.api.types.is_numeric_dtype(table[column]):
            raise InputError(f"The symptom score {column!r} should hold numbers.")
    return columns


def load_groups(
    features: Path | str, participants: Path | str, comparison: Comparison, scratch: Path
) -> Groups:
    """Each person's first session. A `site` column with several sites becomes a covariate."""
    people = load_features(features)
    people = first_sessions(join_participants(people, read_participants(participants))[0])
    target = _target(people.rows, comparison)
    people = people.take(target.index.to_numpy())
    rows = people.rows
    values = mapped_rows(people.values, scratch) if people.kind == "voxels" else people.values
    optional = [
        name
        for name in (*comparison.optional_covariates, "site")
        if name in rows and name != target.name and rows[name].nunique() > 1
    ]
    named = [find_column(rows, name) for name in comparison.covariates]
    covariates = rows[list(dict.fromkeys([*named, *optional]))]
    if "site" in covariates:
        covariates = covariates.astype({"site": "category"})
    return Groups(replace(people, values=values), target.reset_index(drop=True), covariates)


def _target(rows: pd.DataFrame, comparison: Comparison) -> pd.Series:
    column = find_column(rows, comparison.target)
    if comparison.continuous:
        return resolve_target(rows, column, continuous=True).values.rename(column)
    pairs = [
        resolve_target(rows, column, level, comparison.levels[0]) for level in comparison.levels[1:]
    ] or [resolve_target(rows, column, comparison.positive, comparison.negative)]
    labels = pd.concat(pair.values.map({0: pair.negative, 1: pair.positive}) for pair in pairs)
    order = pd.CategoricalDtype([pairs[0].negative, *(pair.positive for pair in pairs)])
    return labels[~labels.index.duplicated()].sort_index().astype(order).rename(column)
