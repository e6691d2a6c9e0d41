"""Significant clusters as features, found afresh in each training fold."""

from dataclasses import dataclass

import numpy as np

from neurosieve.methods.features import VoxelLayout
from neurosieve.methods.images import Array
from neurosieve.methods.stats.clusters import Lattice
from neurosieve.methods.stats.glm import Fit

_FALLBACK_SHARE = 0.005
_CELLS_AT_ONCE = 2**20


@dataclass(frozen=True)
class Clusters:
    """Sets of columns, in order of strength."""

    columns: Array
    """Each cluster's columns in turn."""
    starts: Array
    """Where each cluster begins in `columns`."""
    fell_back: bool = False
    """Whether none was significant, so that the strongest were taken instead."""

    @classmethod
    def gather(
        cls, columns: Array, cluster: Array, chosen: Array, fell_back: bool = False
    ) -> "Clusters":
        """The `chosen` clusters in that order, given the cluster of each of `columns`."""
        rank = np.full(cluster.max(initial=0) + 1, len(chosen))
        rank[chosen] = np.arange(len(chosen))
        order = np.argsort(rank[cluster], kind="stable")
        edges = np.searchsorted(rank[cluster][order], np.arange(len(chosen) + 1))
        return cls(columns[order[: edges[-1]]], edges[:-1], fell_back)

    def members(self) -> list[Array]:
        return np.split(self.columns, self.starts)[1:]

    def means(self, values: Array, rows: Array | None = None) -> Array:
        """Rows x clusters. Missing voxels are left out, and a wholly missing cluster is NaN."""
        rows = np.arange(len(values)) if rows is None else np.asarray(rows)
        means = np.empty((len(rows), len(self.starts)))
        step = max(1, _CELLS_AT_ONCE // max(len(self.columns), 1))
        for start in range(0, len(rows), step):
            voxels = values[np.ix_(rows[start : start + step], self.columns)]
            present = np.isfinite(voxels)
            sums = np.add.reduceat(np.where(present, voxels, 0), self.starts, axis=1, dtype=float)
            counts = np.add.reduceat(present, self.starts, axis=1, dtype=float)
            means[start : start + step] = sums / np.where(counts > 0, counts, np.nan)
        return means


class ClusterScreen:
    """Keeps the clusters of at least `min_mm3` at an uncorrected, two-sided `p`.

    If there are none, it keeps the `fallback` heaviest clusters of the strongest 0.5% of voxels.
    """

    def __init__(
        self, layout: VoxelLayout, *, p: float = 0.001, min_mm3: float = 584.0, fallback: int = 10
    ) -> None:
        self._lattice = Lattice(layout.masks)
        self._p = p
        self._min_voxels = round(min_mm3 / abs(np.linalg.det(layout.affine[:3, :3])))
        self._fallback = fallback

    def select(self, fit: Fit) -> Clusters:
        columns = np.flatnonzero(fit.passes(self._p))
        cluster, ranked = self._rank(fit, columns)
        large = ranked[np.bincount(cluster)[ranked] >= self._min_voxels]
        if len(large):
            return Clusters.gather(columns, cluster, large)
        width = len(fit.statistic)
        columns = fit.strongest(min(max(self._fallback, round(_FALLBACK_SHARE * width)), width))
        cluster, ranked = self._rank(fit, columns)
        return Clusters.gather(columns, cluster, ranked[: self._fallback], fell_back=True)

    def _rank(self, fit: Fit, columns: Array) -> tuple[Array, Array]:
        """Each column's cluster, and the clusters by falling mass."""
        statistic = fit.statistic[columns]
        cluster = self._lattice.clusters(columns, statistic > 0)
        return cluster, np.argsort(-np.bincount(cluster, np.abs(statistic)), kind="stable")
