"""A fitted procedure, with all that it takes to score new people."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from neurosieve.methods.errors import InputError, counted, listed
from neurosieve.methods.features import FeatureSet, VoxelLayout
from neurosieve.methods.images import Array
from neurosieve.methods.validation.cohort import align
from neurosieve.methods.validation.procedure import Procedure
from neurosieve.methods.validation.regression import column_means
from neurosieve.methods.validation.sample import Coding, Sample, encode, site_names, site_numbers

_MUST_AGREE = ("Engine", "Atlas", "Units", "Revision", "Template", "MeasuredWith")
_CELLS_AT_ONCE = 2**24
_FAR_DEVIATIONS = 5
_FACTOR_OF_A_UNIT = 5


def binding(provenance: dict[str, Any]) -> dict[str, Any]:
    """The part of a provenance that new features must share."""
    return {key: provenance[key] for key in _MUST_AGREE if key in provenance}


def _facts(provenance: dict[str, Any]) -> dict[str, Any]:
    """An engine's revision rises when it measures differently. The first goes unrecorded."""
    facts: dict[str, Any] = {"revision": "1"} if "Engine" in provenance else {}
    facts |= {key.lower(): value for key, value in binding(provenance).items()}
    settings: dict[str, Any] = facts.pop("measuredwith", {})
    return facts | settings


@dataclass(frozen=True)
class Schema:
    """The columns of a feature set that a model was trained on."""

    kind: str
    names: tuple[str, ...]
    layout: VoxelLayout | None
    provenance: dict[str, Any]
    usual: Array | None = None
    """A table's means and standard deviations in training. Models of format 1 have none."""

    @classmethod
    def of(cls, features: FeatureSet) -> "Schema":
        usual = None
        if features.kind == "table":
            means = column_means(features.values)
            usual = np.array([means, np.sqrt(column_means((features.values - means) ** 2))])
        return cls(
            features.kind, features.names, features.layout, binding(features.provenance), usual
        )

    def outliers(self, values: Array, needed: Array, factor: float = 1) -> Array:
        """The rows whose values mostly lie far from training's, and `factor` times off in size."""
        if self.usual is None:
            return np.zeros(len(values), bool)
        means, deviations = self.usual[:, needed]
        sizes = np.abs(values), np.hypot(means, deviations)
        far = np.abs(values - means) > _FAR_DEVIATIONS * deviations
        far &= np.maximum(*sizes) >= factor * np.minimum(*sizes)
        return 2 * far.sum(axis=1) > (~np.isnan(values)).sum(axis=1)

    def conform(self, features: FeatureSet, needed: Array) -> FeatureSet:
        """New features in the trained order, matched by name or by place."""
        if features.kind != self.kind:
            raise InputError(f"The model needs features of kind {self.kind}, not {features.kind}.")
        recorded = _facts(features.provenance)
        for key, trained in _facts(self.provenance).items():
            if (given := recorded.get(key, trained)) != trained:
                raise InputError(
                    f"The model was trained on features whose {key} is {trained}; for these"
                    f" it is {given}. Extract them as for the model, or train a new one."
                )
        columns = self._places(features) if self.layout else self._positions(features, needed)
        values = np.where(columns >= 0, np.take(features.values, columns, axis=1), np.nan)
        return replace(features, values=values, names=self.names, layout=self.layout)

    def _positions(self, features: FeatureSet, needed: Array) -> Array:
        positions = pd.Index(features.names).get_indexer(pd.Index(self.names))
        wanted = needed if self.kind == "table" else np.arange(len(self.names))
        if absent := [self.names[column] for column in wanted if positions[column] < 0]:
            raise InputError(f"The model needs features that are not here: {listed(absent)}.")
        if self.kind == "covariance":
            return (positions[:, None] * len(features.names) + positions).ravel()
        return positions

    def _places(self, features: FeatureSet) -> Array:
        ours, theirs = self.layout, features.layout
        assert ours is not None and theirs is not None
        same_grid = ours.masks.shape == theirs.masks.shape and ours.channels == theirs.channels
        if not same_grid or not np.allclose(ours.affine, theirs.affine, atol=1e-3):
            raise InputError("These maps are not on the grid that the model was trained on.")
        columns = np.full(theirs.masks.shape, -1)
        columns[theirs.masks] = np.arange(features.values.shape[1])
        return columns[ours.masks]


@dataclass(frozen=True)
class TrainedModel:
    procedure: Procedure
    schemas: tuple[Schema, ...]
    target: str
    classes: tuple[str, ...]
    """The negative and the positive class; empty for a continuous target."""
    covariates: Coding
    sites: tuple[str, ...]
    """Those that ComBat knows; empty if it was not used."""
    provenance: dict[str, Any]
    """The learning settings and, for a model of a study, how its features were made."""
    template: Array | None = None
    """The bytes of the study template's file."""
    covariate_schema: Schema | None = None

    def caveats(self, features: Sequence[FeatureSet]) -> list[str]:
        """What could not be checked or adjusted when these features were scored."""
        notes = [
            f"The features do not record their {listed(unknown, 4)}, so those were not checked."
            for schema, given in zip(self.schemas, features, strict=True)
            if (unknown := sorted(_facts(schema.provenance).keys() - _facts(given.provenance)))
        ]
        for schema, branch, given in zip(
            self.schemas, self.procedure.branches, features, strict=True
        ):
            if schema.kind == "table":
                needed = branch.preparation.selection.columns
                gaps = np.isnan(values := schema.conform(given, needed).values[:, needed])
                if len(far := given.rows["participant_id"][schema.outliers(values, needed)]):
                    notes.append(f"The features of {listed(far)} are unlike any in training.")
                if names := [schema.names[column] for column in needed[gaps.any(axis=0)]]:
                    notes.append(
                        f"Values of {listed(names)} are missing in {gaps.any(axis=1).sum()} of"
                        f" {counted(len(gaps), 'row')}; the training mean stands in."
                    )
        rows = align(features)[0]
        notes += [
            f"{name} is missing for {listed(people)}; the training mean stands in."
            for name in self.covariates
            if len(people := rows["participant_id"][rows[name].isna()])
        ]
        if self.sites and (unseen := set(site_names(rows, self.sites)) - set(self.sites)):
            notes.append(
                f"Sites not seen in training are not harmonised: {listed(sorted(unseen))}."
            )
        return notes

    def predict(self, features: Sequence[FeatureSet]) -> pd.DataFrame:
        """The rows' IDs with `predicted` and `score`, both missing if the row has no features."""
        if len(features) != len(self.schemas):
            raise InputError(
                f"The model takes {counted(len(self.schemas), 'feature set')}, in the order of"
                f" training, and was given {len(features)}."
            )
        rows, positions = align(features)
        if self.sites and "site" not in rows:
            raise InputError("The model harmonises sites, so it needs a `site` column.")
        covariates = encode(rows, self.covariates).values
        if empty := [name for name in self.covariates if rows[name].isna().all()]:
            raise InputError(f"The model adjusts for {listed(empty)}, but nobody has a value.")
        self._check_units(covariates)
        sites = site_numbers(rows, self.sites)
        # A few rows at a time, as a large voxel set may not fit in memory.
        step = max(1, _CELLS_AT_ONCE // max(1, *(one.values.shape[1] for one in features)))
        scores = np.full(len(rows), np.nan)
        whole = np.flatnonzero((positions >= 0).all(axis=0))
        for part in np.split(whole, range(step, len(whole), step)):
            sets = [
                one.take(places) for one, places in zip(features, positions[:, part], strict=True)
            ]
            scores[part] = self._score(sets, sites[part], covariates[part])
        ids = rows.filter(["participant_id", "session_id"])
        return ids.assign(predicted=predicted(scores, self.classes), score=scores)

    def _check_units(self, covariates: Array) -> None:
        if (schema := self.covariate_schema) is None:
            return
        for column, name in enumerate(schema.names):
            given = covariates[:, [column]]
            # Yes or no has no unit, and one person may well move five times as much as most.
            if name == "mean_fd" or np.isin(np.nan_to_num(given), (0, 1)).all():
                continue
            if schema.outliers(given, np.array([column]), _FACTOR_OF_A_UNIT).mean() > 0.5:
                raise InputError(
                    f"Here {name} is about {np.nanmedian(given):.3g}, many times more or less than"
                    " in training. Check its unit."
                )

    def _score(self, features: list[FeatureSet], sites: Array, covariates: Array) -> Array:
        """For sets with the same rows. A row without any of the model's features scores NaN."""
        everyone, usable = np.arange(len(sites)), np.ones(len(sites), bool)
        sets = []
        for schema, branch, given in zip(
            self.schemas, self.procedure.branches, features, strict=True
        ):
            needed = branch.preparation.selection.columns
            sets.append(schema.conform(given, needed))
            used = sets[-1].values if schema.kind == "covariance" else sets[-1].values[:, needed]
            if (infinite := np.isinf(used).any(axis=1)).any():
                names = listed(given.rows["participant_id"][infinite])
                raise InputError(f"The features of {names} hold infinite values.")
            if "Units" not in schema.provenance.keys() & given.provenance.keys():
                rescaled = schema.outliers(used, needed, _FACTOR_OF_A_UNIT)
                # One or two features can be that far out in a real person.
                if rescaled.any() and (len(needed) > 2 or rescaled.mean() > 0.5):
                    raise InputError(
                        f"The features of {listed(given.rows['participant_id'][rescaled])} are"
                        " many times larger or smaller than the model's. Check their units."
                    )
            usable &= ~np.isnan(used).all(axis=1)
        unknown = np.zeros(len(sites))
        sample = Sample(tuple(sets), unknown, not self.classes, everyone, sites, covariates)
        return np.where(usable, self.procedure.score(sample, everyone), np.nan)


def predicted(scores: Array, classes: Sequence[str]) -> Array:
    if not classes:
        return scores
    labels = np.array([*classes, None], dtype=object)
    return labels[np.where(np.isnan(scores), 2, scores > 0)]
