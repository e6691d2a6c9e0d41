"""Outlines drawn over slices, for checking segmentations and registrations by eye."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from nibabel.affines import apply_affine, from_matvec
from nipype.interfaces.base import File, SimpleInterface, TraitedSpec
from PIL import Image as Picture

from neurosieve.methods.images import Array, Image, load, new_image, voxels
from neurosieve.methods.registration.grids import Grid, unstack
from neurosieve.methods.registration.transform import Transform
from neurosieve.methods.resources import spm_image

_COLOURS = ("#ff5a4d", "#41b6ff", "#ffd23f", "#5fe08b")
_SLICES = (0.2, 0.33, 0.46, 0.6, 0.72, 0.84)
_PIXELS = 170
# Each row's axis across the slices, then the axes that run right and up, and its side marks.
_VIEWS = ((2, 0, 1, "LR"), (1, 0, 2, "LR"), (0, 1, 2, "PA"))


def save_overlay(path: Path, background: Image, contours: Mapping[str, Image]) -> Path:
    """Axial, coronal and sagittal slices through what is outlined, along the world's axes.

    Each of `contours` is outlined at 0.5, and may lie on a grid of its own.
    """
    low, high = _bounds(next(iter(contours.values()), background))
    figure = Figure(figsize=(13.2, 7.0), dpi=100, facecolor="black")
    rows = figure.subplots(3, 1, gridspec_kw={"left": 0, "right": 1, "bottom": 0, "top": 0.95})
    figure.subplots_adjust(hspace=0)
    images = [_in_memory(image) for image in (background, *contours.values())]
    for axes, (across, right, up, marks) in zip(rows, _VIEWS, strict=True):
        planes = [_plane(low, high, (right, up, across), place) for place in _SLICES]
        grey, *outlined = (_strip(image, planes) for image in images)
        axes.imshow(grey, cmap="gray", origin="lower", vmin=0, vmax=np.percentile(grey, 99.5))
        for values, colour in zip(outlined, _COLOURS, strict=False):
            if values.min() < 0.5 < values.max():
                axes.contour(values, [0.5], colors=colour, linewidths=0.5)
        for mark, place in zip(marks, (0.002, 0.99), strict=True):
            axes.text(place, 0.92, mark, color="white", transform=axes.transAxes)
        axes.set_axis_off()
    keys = [
        Line2D([], [], color=c, label=name) for name, c in zip(contours, _COLOURS, strict=False)
    ]
    figure.legend(handles=keys, loc="upper right", ncols=4, frameon=False, labelcolor="white")
    # A palette makes the file, and the page that embeds it, a third of the size.
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()
    picture = Picture.frombytes("RGBA", size, pixels).convert("RGB")
    picture.quantize(method=Picture.Quantize.MAXCOVERAGE).save(path, compress_level=3)
    return path


def _in_memory(image: Image) -> Image:
    return new_image(np.nan_to_num(np.ascontiguousarray(voxels(image)), copy=False), image.affine)


def _bounds(image: Image) -> tuple[Array, Array]:
    inside = voxels(image)[::2, ::2, ::2] > 0.5
    points = apply_affine(image.affine, 2 * np.argwhere(inside if inside.any() else ~inside))
    return points.min(axis=0), points.max(axis=0)


def _plane(low: Array, high: Array, axes: tuple[int, int, int], place: float) -> Grid:
    width = 1.12 * (high - low).max() + 4
    corner = (low + high - width) / 2
    corner[axes[2]] = (low + place * (high - low))[axes[2]]
    return Grid(
        (1, _PIXELS, _PIXELS), from_matvec(np.eye(3)[:, axes[::-1]] * width / _PIXELS, corner)
    )


def _strip(image: Image, planes: list[Grid]) -> Array:
    return np.hstack([voxels(Transform().resample(image, plane))[0] for plane in planes])


class _FigureOutputs(TraitedSpec):
    figure = File(exists=True)


class _TissueOverlayInputs(TraitedSpec):
    background = File(exists=True, mandatory=True)
    gm = File(exists=True, mandatory=True)
    wm = File(exists=True, mandatory=True)


class TissueOverlay(SimpleInterface):
    """The brain's and the white matter's outlines on the scan."""

    input_spec = _TissueOverlayInputs
    output_spec = _FigureOutputs

    def _run_interface(self, runtime: Any) -> Any:
        outlines = _outlines(load(self.inputs.gm), load(self.inputs.wm))
        path = Path(runtime.cwd, "tissues.png")
        self._results["figure"] = str(save_overlay(path, load(self.inputs.background), outlines))
        return runtime


class _TemplateOverlayInputs(TraitedSpec):
    background = File(exists=True, mandatory=True, desc="an image in MNI space")


class TemplateOverlay(SimpleInterface):
    """The tissue priors' outlines on a normalised image."""

    input_spec = _TemplateOverlayInputs
    output_spec = _FigureOutputs

    def _run_interface(self, runtime: Any) -> Any:
        outlines = _outlines(*unstack(spm_image("tissues").slicer[..., :2]))
        path = Path(runtime.cwd, "normalised.png")
        self._results["figure"] = str(save_overlay(path, load(self.inputs.background), outlines))
        return runtime


def _outlines(gm: Image, wm: Image) -> dict[str, Image]:
    white = _in_memory(wm)
    return {"Brain": new_image(voxels(gm) + voxels(white), gm.affine), "White matter": white}
