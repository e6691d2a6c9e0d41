"""Narrowing the columns with a GLM of the training rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from neurosieve.methods.features import FeatureSet
from neurosieve.methods.images import Array
from neurosieve.methods.stats.glm import Fit, fdr
from neurosieve.methods.validation.models import MODELS
from neurosieve.methods.validation.settings import LearningSettings

# Clusters need Numba and scipy.ndimage, so only voxel sets import them.
if TYPE_CHECKING:
    from neurosieve.methods.stats.screening import ClusterScreen


def column_count(features: FeatureSet) -> int:
    """How many columns a set offers; those of the tangent space, for covariances."""
    regions = len(features.names)
    return (
        regions * (regions + 1) // 2 if features.kind == "covariance" else features.values.shape[1]
    )


@dataclass(frozen=True)
class Selection:
    """The model's inputs: these columns or, given `starts`, the means of runs of them."""

    columns: Array
    starts: Array | None = None
    fell_back: bool = False
    """Nothing passed, so the best stand in."""
    capped: bool = False
    """More passed than may be kept."""

    def read(self, values: Array, rows: Array) -> Array:
        if self.starts is not None:
            from neurosieve.methods.stats.screening import Clusters

            return Clusters(self.columns, self.starts).means(values, rows)
        if len(self.columns) == values.shape[1]:
            return values[rows].astype(float, copy=False)
        return values[np.ix_(rows, self.columns)].astype(float, copy=False)

    def spread(self, per_input: Array) -> Array:
        """From a value for each input to a value for each of `columns`."""
        if self.starts is None:
            return per_input
        return np.repeat(per_input, np.diff(self.starts, append=len(self.columns)))


class Screen:
    """What the settings mean for one feature set."""

    def __init__(self, features: FeatureSet, settings: LearningSettings) -> None:
        self._layout, self._settings = features.layout, settings
        model = MODELS[settings.model]
        self.width = column_count(features)
        self.method: str = settings.screening
        if self.method == "auto":
            too_wide = self.width > (settings.screening_keep or model.widest)
            self.method = "best" if too_wide else "none"
        elif self.method == "clusters" and features.layout is None:
            self.method = "p"
        usual = model.screened_to if self.method == "best" else model.widest
        self.keep = min(settings.screening_keep or usual, self.width)

    def select(self, fit: Fit) -> Selection:
        threshold = self._settings.screening_threshold
        if self.method == "clusters":
            found = self._cluster_screen.select(fit)
            ends = np.append(found.starts, len(found.columns))[: self.keep + 1]
            capped = len(found.starts) > self.keep
            return Selection(found.columns[: ends[-1]], ends[:-1], found.fell_back, capped)
        if self.method == "best":
            return Selection(fit.strongest(self.keep))
        passing = fit.passes(threshold) if self.method == "p" else fdr(fit.p) < threshold
        if not passing.any():
            count = min(self._settings.screening_fallback, self.keep)
            return Selection(fit.strongest(count), fell_back=True)
        if np.count_nonzero(passing) > self.keep:
            return Selection(fit.strongest(self.keep), capped=True)
        return Selection(np.flatnonzero(passing))

    @cached_property
    def _cluster_screen(self) -> "ClusterScreen":
        from neurosieve.methods.stats.screening import ClusterScreen

        assert self._layout is not None
        return ClusterScreen(
            self._layout,
            p=self._settings.screening_threshold,
            min_mm3=self._settings.cluster_mm3,
            fallback=self._settings.screening_fallback,
        )
