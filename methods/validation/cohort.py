"""From feature sets and a target's name to a checked sample."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pandas as pd

from neurosieve.methods.errors import InputError, counted, listed
from neurosieve.methods.features import FeatureSet
from neurosieve.methods.images import Array
from neurosieve.methods.validation.columns import confounds_among, suspect_columns, unusable_columns
from neurosieve.methods.validation.people import number_people
from neurosieve.methods.validation.sample import (
    Coding,
    Sample,
    coding_of,
    encode,
    site_names,
    site_numbers,
)
from neurosieve.methods.validation.settings import LearningSettings
from neurosieve.methods.validation.targets import Labels, Target, resolve_target


@dataclass(frozen=True)
class Cohort:
    """Who and what is analysed, and who and what is left out."""

    sample: Sample
    rows: pd.DataFrame
    target: Target
    covariates: Coding
    confounds: tuple[str, ...]
    exclusions: list[dict[str, str]]
    excluded_columns: dict[str, str]
    notes: list[str]


def make_cohort(
    features: Sequence[FeatureSet],
    column: str,
    settings: LearningSettings,
    positive: Labels = None,
    negative: Labels = None,
    *,
    continuous: bool = False,
) -> Cohort:
    """`column` and the covariates are columns of the feature sets' `rows`."""
    if not all(one.values.shape[1] for one in features):
        raise InputError("No column is left to serve as a feature.")
    rows, positions = align(features)
    lacking = pd.Series("has no features, or not those of every set", index=rows.index)
    lacking = lacking[(positions < 0).any(axis=0)]
    target = resolve_target(
        rows.drop(lacking.index), column, positive, negative, continuous=continuous
    )
    exclusions = [
        {**rows.filter(["participant_id", "session_id"]).loc[index].dropna(), "reason": reason}
        for index, reason in pd.concat([lacking, target.reasons]).items()
    ]
    kept = target.values.index.to_numpy()
    rows, values = rows.loc[kept].reset_index(drop=True), target.values.to_numpy(copy=True)

    sets = []
    excluded_columns: dict[str, str] = {}
    for whole, position in zip(features, positions, strict=True):
        usable, reasons = _usable(whole, position[kept], values, continuous, settings.keep_columns)
        sets.append(replace(usable, rows=rows[["participant_id"]]))
        excluded_columns |= reasons
    present = [name for name in rows if name != column and rows[name].nunique() > 1]
    optional = [name for name in settings.optional_covariates if name in present]
    covariates = coding_of(rows, _checked(rows, [*settings.covariates, *optional], target))
    _checked(rows, settings.baseline_columns, target)
    people, notes = number_people(rows, sets, None if continuous else values, settings.join_visits)
    notes += [note for one in sets for note in _doubts(one, values, settings.keep_columns)]
    notes += [
        f"{name} is missing in {counted(count, 'row')}; the training fold's mean stands in."
        for name, count in rows[list(covariates)].isna().sum().items()
        if count
    ]
    sample = Sample(
        tuple(sets),
        values,
        continuous,
        people,
        site_numbers(rows, site_names(rows)),
        encode(rows, covariates).values,
    )
    if sample.site_count < 2 and (settings.cv == "site" or settings.harmonisation != "none"):
        raise InputError("Leave-site-out and ComBat need a `site` column with two or more sites.")
    confounds = confounds_among(
        [n for n in present if n in ("age", "sex") or pd.api.types.is_numeric_dtype(rows[n])]
    )
    return Cohort(sample, rows, target, covariates, confounds, exclusions, excluded_columns, notes)


def align(features: Sequence[FeatureSet]) -> tuple[pd.DataFrame, Array]:
    """Every scan that any set has, and its row in each set: -1 if absent or wholly missing."""
    keys = ["participant_id"]
    if all("session_id" in one.rows for one in features):
        keys.append("session_id")
    tables = []
    for index, one in enumerate(features):
        if len(repeated := one.rows["participant_id"][one.rows.duplicated(keys)].unique()):
            raise InputError(f"{listed(repeated)} has several rows that no session_id tells apart.")
        filled = np.array([not np.isnan(row).all() for row in one.values], dtype=bool)
        position = np.where(filled, np.arange(len(filled)), -1)
        tables.append(one.rows.assign(**{f"_row{index}": position}))
    rows = reduce(
        lambda left, right: left.merge(
            right.drop(columns=left.columns.difference(keys), errors="ignore"), "outer", keys
        ),
        tables,
    ).reset_index(drop=True)
    helpers = [f"_row{index}" for index in range(len(features))]
    return rows.drop(columns=helpers), rows[helpers].fillna(-1).to_numpy(int).T


def _usable(
    whole: FeatureSet, rows: Array, target: Array, continuous: bool, vouched: Collection[str]
) -> tuple[FeatureSet, dict[str, str]]:
    features = whole.take(rows)
    if features.kind != "table":
        infinite = [np.isinf(row).any() for row in features.values]
        if any(infinite):
            names = features.rows["participant_id"][infinite]
            raise InputError(f"The features of {listed(names)} hold infinite values.")
        return features, {}
    values = np.asarray(features.values, dtype=float)
    table, trusted = np.asarray(whole.values, dtype=float), pd.Index(whole.names).isin(vouched)
    unusable = unusable_columns(table, rows, target, continuous, trusted)
    reasons = {features.names[column]: reason for column, reason in unusable.items()}
    kept = [column for column in range(values.shape[1]) if column not in unusable]
    if not kept:
        causes = listed(f"{name} {reason}" for name, reason in reasons.items())
        raise InputError(f"No column can serve as a feature. {causes}".strip())
    names = tuple(features.names[column] for column in kept)
    return replace(features, values=np.ascontiguousarray(values[:, kept]), names=names), reasons


def _doubts(features: FeatureSet, target: Array, vouched: Collection[str]) -> list[str]:
    """Only a user's own table can hold a symptom score among its measures."""
    if features.kind != "table" or "Engine" in features.provenance:
        return []
    suspects = (features.names[column] for column in suspect_columns(features.values, target))
    if not (names := [name for name in suspects if name not in vouched]):
        return []
    return [
        f"These follow the target more closely than brain measures usually do: {listed(names)}."
        " Name any clinical column in the setting ignore_columns."
    ]


def _checked(rows: pd.DataFrame, names: Sequence[str], target: Target) -> list[str]:
    for name in names:
        if name not in rows:
            raise InputError(f"There is no column {name!r}; there are {listed(rows.columns)}.")
        if name == target.column:
            raise InputError(f"{name!r} is the target, so it cannot also be a covariate.")
        if rows[name].isna().all():
            raise InputError(f"Column {name!r} has no value for anyone in the analysis.")
    return list(dict.fromkeys(names))
