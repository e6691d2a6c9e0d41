"""Pictures of statistical maps, effects and correlations."""

from dataclasses import dataclass
from pathlib import Path

import nibabel as nb
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from nibabel.affines import apply_affine
from scipy import ndimage

from neurosieve.methods.images import Array, Image, new_image, voxels
from neurosieve.methods.resources import mni_brain

_FULL_COLOUR_AT = 5.0
_VIEW_MM = ((-78, 78), (-112, 78), (-84, 86))
_AXIAL_MM = (-36, -24, -16, -8, 0, 8, 18, 30, 42, 56)
_COLOURS = ScalarMappable(Normalize(-_FULL_COLOUR_AT, _FULL_COLOUR_AT), "coolwarm")
_DPI = 100


@dataclass(frozen=True)
class StatisticalMap:
    """In MNI space."""

    height: Image
    """t, or the root of F."""
    significant: Image

    def thickened(self) -> "StatisticalMap":
        """Grown by a voxel, without which a skeleton is too fine to see."""
        return StatisticalMap(_grown(self.height), _grown(self.significant))


def _grown(image: Image) -> Image:
    values = voxels(image)
    highest, lowest = ndimage.maximum_filter(values, 3), ndimage.minimum_filter(values, 3)
    return new_image(np.where(highest > -lowest, highest, lowest), image.affine)


def save_slices(path: Path, shown: StatisticalMap, statistic: str) -> Path:
    """The whole map in axial slices: weak effects fade, and significant ones are outlined."""
    figure = Figure(figsize=(10, 4.6))
    axes = figure.subplots(2, 5, gridspec_kw=_margins(right=0.92))
    for panel, z in zip(axes.flat, _AXIAL_MM, strict=True):
        _draw(panel, shown, 2, z)
    is_t, place = statistic == "t", figure.add_axes((0.935, 0.2, 0.012, 0.6))
    bar = figure.colorbar(_COLOURS, place, extend="both" if is_t else "max")
    bar.set_label("t" if is_t else "square root of F", rotation=0 if is_t else 90)
    place.set_ylim(-_FULL_COLOUR_AT * is_t, _FULL_COLOUR_AT)
    return _save(figure, path)


def save_peaks(path: Path, maps: dict[str, StatisticalMap], clusters: pd.DataFrame) -> Path:
    """Three planes through the peak of each row of a cluster table, two clusters to a line."""
    lines, panels_across = (len(clusters) + 1) // 2, 3 * min(len(clusters), 2)
    figure = Figure(figsize=(1.85 * panels_across, 2.3 * lines))
    axes = figure.subplots(
        lines, panels_across, gridspec_kw=_margins(top=1 - 0.12 / lines, hspace=0.16)
    )
    for panel in axes.flat:
        panel.set_axis_off()
    for panels, row in zip(axes.reshape(-1, 3), clusters.itertuples(), strict=False):
        peak = np.array([row.x, row.y, row.z])
        for axis, panel in enumerate(panels):
            _draw(panel, maps[row.map], axis, peak[axis])
            panel.plot(*np.delete(peak, axis), "+", color="gold", markersize=7)
        panels[1].set_title(f"{row.cluster}. {row.map} {row.region}", fontsize=10, parse_math=False)
    return _save(figure, path)


def save_effects(path: Path, table: pd.DataFrame, statistic: str, alpha: float) -> Path:
    """A bar for each row of `compare_columns`, dark where it passes the FDR."""
    figure = Figure(figsize=(7, 0.9 + 0.22 * len(table)), layout="constrained")
    axes = figure.subplots()
    colours = np.where(table["q"] <= alpha, "#1f4e79", "#b8c4d0")
    axes.barh(range(len(table)), table[statistic], color=colours)
    axes.set_yticks(range(len(table)), table["feature"], fontsize=8, parse_math=False)
    axes.axvline(0, color="black", linewidth=0.6)
    axes.set(xlabel=statistic, ylim=(len(table) - 0.4, -0.6))
    axes.spines[["top", "right"]].set_visible(False)
    return _save(figure, path)


def save_scatter(path: Path, correlations: pd.DataFrame, points: list[Array]) -> Path:
    """A panel for each row of `partial_correlations`, from its `adjusted_pair`."""
    figure = Figure(figsize=(3.3 * len(correlations), 3), layout="constrained")
    panels = figure.subplots(1, len(correlations), squeeze=False)[0]
    for axes, row, pair in zip(panels, correlations.itertuples(), points, strict=True):
        axes.plot(*pair.T, "o", color="#1f4e79", markersize=4)
        axes.set_xlabel(row.score, parse_math=False)
        axes.set_ylabel(row.feature, parse_math=False)
        axes.set_title(f"partial r = {row.r:.2f}, q = {row.q:.2g}", fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
    return _save(figure, path)


def _margins(**changes: float) -> dict[str, float]:
    return {"left": 0, "right": 1, "bottom": 0, "top": 1, "wspace": 0, "hspace": 0} | changes


def _draw(axes: Axes, shown: StatisticalMap, axis: int, mm: float) -> None:
    brain, extent = _plane(mni_brain("MNI152NLin2009cAsym"), axis, mm)
    brain = np.ma.masked_equal(brain, 0)
    axes.imshow(brain, cmap="gray", vmin=0, extent=extent, origin="lower", alpha=0.75)
    height, extent = _plane(shown.height, axis, mm)
    significant = _plane(shown.significant, axis, mm)[0] > 0
    colours = _COLOURS.to_rgba(height)
    colours[..., 3] = np.where(significant, 1, 0.8 * np.minimum(np.abs(height) / 3.5, 1) ** 2)
    axes.imshow(colours, extent=extent, origin="lower", interpolation="nearest")
    if significant.any():
        axes.contour(significant, [0.5], extent=extent, origin="lower", colors="k", linewidths=0.7)
    across, up = (limits for other, limits in enumerate(_VIEW_MM) if other != axis)
    axes.set(xlim=across, ylim=up)
    axes.set_axis_off()
    left, right = "PA" if axis == 0 else "LR"
    marks = ((0.06, 0.9, left), (0.94, 0.9, right), (0.16, 0.01, f"{'xyz'[axis]} = {mm:.0f}"))
    for x, y, text in marks:
        axes.text(x, y, text, transform=axes.transAxes, ha="center", fontsize=8)


def _plane(image: Image, axis: int, mm: float) -> tuple[Array, tuple[float, float, float, float]]:
    """The nearest slice, with right, front and top towards higher indices, and its edges in mm."""
    image = nb.as_closest_canonical(image)
    index = round((mm - image.affine[axis, 3]) / image.affine[axis, axis])
    plane = np.moveaxis(voxels(image), axis, 0)[np.clip(index, 0, image.shape[axis] - 1)].T
    corners = apply_affine(image.affine, [np.full(3, -0.5), np.array(image.shape) - 0.5])
    (left, bottom), (right, top) = np.delete(corners, axis, axis=1)
    return plane * (0 <= index < image.shape[axis]), (left, right, bottom, top)


def _save(figure: Figure, path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=_DPI)
    return path
