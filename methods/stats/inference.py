"""Voxelwise tests, corrected for multiple comparisons."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from nibabel.affines import voxel_sizes
from scipy import special

from neurosieve.methods.atlas import Atlas
from neurosieve.methods.errors import InputError
from neurosieve.methods.features import VoxelLayout
from neurosieve.methods.images import Array
from neurosieve.methods.stats.anatomy import Gazetteer
from neurosieve.methods.stats.clusters import Lattice
from neurosieve.methods.stats.design import Design
from neurosieve.methods.stats.glm import critical_height, fdr, fit_glm
from neurosieve.methods.stats.permutation import (
    draw_orders,
    familywise_p,
    nuisance_residuals,
    null_maxima,
)
from neurosieve.methods.stats.random_fields import (
    Smoothness,
    estimate_smoothness,
    grf_p,
    smooth_noise,
)
from neurosieve.methods.stats.screening import Clusters
from neurosieve.methods.stats.settings import StatsSettings

_TABLE_COLUMNS = (
    *("cluster", "map", "region", "voxels", "volume_mm3", "peak"),
    *("x", "y", "z", "p_corrected", "composition"),
)


@dataclass(frozen=True)
class NoiseModel:
    fwhm_mm: list[float]
    min_voxels: int
    """The smallest cluster that is significant."""


@dataclass(frozen=True)
class MapResult:
    layout: VoxelLayout
    statistic: Array
    """t or F per column."""
    p: Array
    """Corrected, per column. Under a cluster correction each voxel has its cluster's."""
    tested: Array
    """False where a voxel is constant, or missing for more than half of the rows."""
    clusters: Clusters
    """The significant ones."""
    noise: dict[str, NoiseModel]
    """By channel, for GRF and AlphaSim."""

    def table(self, atlas: Atlas) -> pd.DataFrame:
        """One row a cluster, with its peak's statistic and position in millimetres."""
        gazetteer = Gazetteer(self.layout, atlas)
        voxel_mm3 = abs(np.linalg.det(self.layout.affine[:3, :3]))
        rows = []
        for number, columns in enumerate(self.clusters.members(), start=1):
            peak = columns[np.abs(self.statistic[columns]).argmax()]
            rows.append(
                (
                    number,
                    gazetteer.channel(peak),
                    gazetteer.region(columns),
                    len(columns),
                    round(len(columns) * voxel_mm3),
                    self.statistic[peak],
                    *gazetteer.position(peak).round(1),
                    self.p[columns].min(),
                    gazetteer.composition(columns),
                )
            )
        return pd.DataFrame(rows, columns=_TABLE_COLUMNS)


def infer_maps(
    values: Array,
    layout: VoxelLayout,
    design: Design,
    settings: StatsSettings,
    *,
    blocks: Array | None = None,
    scratch: Path | None = None,
) -> MapResult:
    """Test the design's target at each voxel. Rows are permuted only within `blocks`.

    Permutation, TFCE and FDR correct over all channels together. GRF and AlphaSim correct each
    channel alone, as DPABI and AFNI do.
    """
    residuals = nuisance_residuals(values, design, scratch)
    tested = np.einsum("ij,ij->j", residuals, residuals) > 0
    if not tested.any():
        raise InputError("No voxel varies between the participants beyond their covariates.")
    fit = fit_glm(values, design)
    height = np.where(tested, fit.height_at(design.dof), 0.0)
    lattice = Lattice(layout.masks, settings.connectivity)
    p = np.ones(len(height))
    noise = {}
    if settings.correction == "fdr":
        p[tested] = fdr(fit.p[tested])
    elif settings.correction in ("permutation", "tfce"):
        orders = draw_orders(len(values), settings.permutations, settings.seed, blocks)
        p = permutation_p(height, residuals, design, orders, lattice, settings)
    else:
        found = lattice.above(height, cluster_threshold(design, settings))
        size = found.paint(found.size, 0, len(p))
        for channel, name in enumerate(layout.channels):
            columns = np.arange(len(p))[layout.columns(channel)]
            if len(columns := columns[tested[columns]]):
                mask = layout.image(tested, channel).get_fdata() > 0
                smoothness = _smoothness(residuals, columns, mask, design)
                p_by_size = _p_by_size(mask, smoothness, design, settings)
                p[columns] = np.where(size[columns] > 0, p_by_size[size[columns]], 1)
                noise[name] = NoiseModel(
                    (smoothness.fwhm * voxel_sizes(layout.affine)).tolist(),
                    max(int(np.count_nonzero(p_by_size > settings.alpha)), 1),
                )
    # A large cluster's p can underflow to 0, which would be infinite in the map of -log10 p.
    p = np.maximum(p, np.finfo(float).tiny)
    columns = np.flatnonzero(p <= settings.alpha)
    cluster = lattice.clusters(columns, height[columns] > 0)
    by_mass = np.argsort(-np.bincount(cluster, np.abs(height[columns])), kind="stable")
    statistic = np.where(tested, fit.statistic, 0.0)
    return MapResult(
        layout, statistic, p, tested, Clusters.gather(columns, cluster, by_mass), noise
    )


def cluster_threshold(design: Design, settings: StatsSettings) -> float:
    return float(critical_height(settings.voxel_p, design.effect_dof, design.dof))


def permutation_p(
    height: Array,
    residuals: Array,
    design: Design,
    orders: Array,
    lattice: Lattice,
    settings: StatsSettings,
) -> Array:
    """Each column's corrected p-value under a cluster test or TFCE."""
    threshold = cluster_threshold(design, settings)

    def scores(heights: Array) -> Array:
        if settings.correction == "tfce":
            return np.abs(lattice.tfce(heights, settings.tfce_e, settings.tfce_h))
        return getattr(lattice.above(heights, threshold), settings.cluster_statistic)

    p = familywise_p(scores(height), null_maxima(residuals, design, orders, scores))
    return (
        p
        if settings.correction == "tfce"
        else lattice.above(height, threshold).paint(p, 1.0, len(height))
    )


def _smoothness(residuals: Array, columns: Array, mask: Array, design: Design) -> Smoothness:
    """Of the full model's residuals, which are formed one row at a time."""
    weights = (design.effect.T.astype(np.float32) @ residuals)[:, columns]
    length = np.sqrt(np.maximum(1 - (weights**2).sum(axis=0), 1e-7))
    rows = (
        (row[columns] - np.dot(effect, weights)) / length
        for row, effect in zip(residuals, design.effect, strict=True)
    )
    return estimate_smoothness(rows, mask, design.dof)


def _p_by_size(
    mask: Array, smoothness: Smoothness, design: Design, settings: StatsSettings
) -> Array:
    """The corrected p of each cluster size from 0 up. A t map has two tails, and an F map one."""
    sizes = np.arange(np.count_nonzero(mask) + 1)
    tails = 2 if design.effect_dof == 1 else 1
    z = float(-special.ndtri(settings.voxel_p / tails))
    if settings.correction == "grf":
        return np.minimum(tails * grf_p(sizes, z, sizes[-1], smoothness.dlh), 1)
    lattice = Lattice(mask[None], settings.connectivity)
    rng = np.random.default_rng(settings.seed)
    null = [
        lattice.above(noise if tails == 2 else np.maximum(noise, 0), z).size.max(initial=0)
        for noise in smooth_noise(mask, smoothness, settings.permutations, rng)
    ]
    return familywise_p(sizes, np.array(null))
