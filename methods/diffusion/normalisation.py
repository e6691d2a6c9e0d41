"""Bringing FA maps into MNI space: the affine start, the study's template, and the warp to it."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import ndimage

from neurosieve.methods.diffusion.mask import dilate, erode, fill_holes
from neurosieve.methods.errors import InputError
from neurosieve.methods.images import Image, load, new_image, read_scan, voxels
from neurosieve.methods.registration.affine import register_affine
from neurosieve.methods.registration.diffeomorphic import register
from neurosieve.methods.registration.grids import Grid
from neurosieve.methods.registration.similarity import correlation
from neurosieve.methods.registration.smoothing import shrink
from neurosieve.methods.registration.template import StudyTemplate, build_template
from neurosieve.methods.registration.transform import Fit, Transform
from neurosieve.methods.resources import spm_image

MOST_TEMPLATE_SCANS = 100
_TISSUE_FA = np.array([0.13, 0.42, 0.05], dtype=np.float32)
_BRAIN_FA = 0.06
_LOST_MM = 6.5
_MIN_AFFINE_SCORE = 0.4
_MIN_WARP_SCORE = 0.8
_WARP_VOXELS = 1.5
"""Warps are solved in voxels this many times the skeleton's."""


def read_fa(path: Path) -> Image:
    """A ready-made FA map or template: from 0 to 1, or to 10,000 as FSL stores its templates."""
    image = read_scan(path)
    fa = voxels(image)
    high = float(np.percentile(fa[fa != 0], 99))
    scale = 10_000 if high > 2_000 else 1
    if not 0.2 < high / scale < 1.25:
        raise InputError(
            f"{path.name} is not an FA map: its values reach {high:.3g}, and FA runs from 0 to 1."
        )
    return new_image(np.clip(fa / scale, 0, 1), image.affine)


@cache
def fa_prior() -> Image:
    """What an average brain's FA looks like in MNI space, from SPM's tissue priors."""
    tissues = spm_image("tissues")
    fa = voxels(tissues)[..., :3] @ _TISSUE_FA
    box = Grid.of(tissues).around(fa > _BRAIN_FA, margin_mm=6)
    return Transform().resample(new_image(fa, tissues.affine), box)


def trim(fa: Image) -> Image:
    """Peel off the bright rim that noise leaves around the brain, and crop to the brain."""
    brain = fill_holes(voxels(fa) > 0)
    inner = ndimage.binary_erosion(brain, border_value=1)
    if not inner.any():
        raise InputError("The FA map holds no brain.")
    box = Grid.of(fa).around(brain)
    return Transform().resample(new_image(voxels(fa) * inner, fa.affine), box)


def align_to_mni(fa: Image) -> Fit:
    """The affine map from MNI space to a scan's FA."""
    fa = trim(fa)
    prior = shrink(fa_prior(), 2.0)
    affine = register_affine(prior, fa).transform
    # The first fit stretches a partial brain, and so hides how much of it is missing.
    for _ in range(3):
        affine = register_affine(prior, fa, mask=_known(affine, fa), initial=affine).transform
    return _judged(affine, fa, fa_prior(), "the white-matter prior", _MIN_AFFINE_SCORE)


def build_fa_template(
    maps: Sequence[Path],
    affines: Sequence[Transform],
    voxel_mm: float,
    work_dir: Path,
    nprocs: int = 1,
) -> StudyTemplate:
    """The cohort's mean FA after warping, itself warped gently to the prior in MNI space."""
    grid = Grid.of(fa_prior()).with_spacing(_WARP_VOXELS * voxel_mm)
    prior = voxels(Transform().resample(fa_prior(), grid))
    chosen = np.linspace(0, len(maps) - 1, min(len(maps), MOST_TEMPLATE_SCANS)).round().astype(int)
    with TemporaryDirectory(dir=work_dir) as folder:
        aligned = [Path(folder, f"{index}.nii") for index in chosen]
        for index, path in zip(chosen, aligned, strict=True):
            fa = trim(load(maps[index]))
            view = Transform().resample(_known(affines[index], fa), grid)
            seen = voxels(affines[index].resample(shrink(fa, voxel_mm), grid))
            # The prior stands in for what a scan left out, lest the others be shrunk to fit it.
            new_image(prior + voxels(view) * (seen - prior), grid.affine).to_filename(path)
        starts = [Transform()] * len(aligned)
        mean = build_template(aligned, starts, grid, work_dir, nprocs=nprocs).image
    tie = register(fa_prior(), mean, metric="correlation", schedule=((8, 20), (4, 10)), fluid_mm=10)
    return StudyTemplate(_cubic(tie.transform, mean, grid))


def skeleton_space(template: Image, voxel_mm: float) -> Image:
    """The template on the grid that the skeleton is drawn on."""
    return _cubic(Transform(), template, Grid.of(fa_prior()).with_spacing(voxel_mm))


def warp_to_template(fa: Image, affine: Transform, template: Image, voxel_mm: float) -> Fit:
    """The diffeomorphic map from the template to a scan's FA."""
    spacing = _WARP_VOXELS * voxel_mm
    target = shrink(template, spacing)
    fa = trim(fa)
    # FA that is low throughout, in a patient or on a scanner, must not pass for thin tracts.
    expected, found = voxels(target), voxels(affine.resample(fa, target))
    shared = (expected > 0.1) & (found > 0)
    if not shared.any():
        raise InputError("The scan and the FA template do not overlap: is it in MNI space?")
    level = expected[shared].mean() / found[shared].mean()
    warp = register(
        target,
        new_image(voxels(fa) * level, fa.affine),
        initial=affine,
        mask=_known(affine, fa),
        schedule=((4 * spacing, 30), (2 * spacing, 20), (spacing, 10)),
    )
    return _judged(warp.transform, fa, target, "the FA template", _MIN_WARP_SCORE)


def _known(affine: Transform, fa: Image) -> Image:
    """The part of MNI space that the scan speaks for.

    Where a thick part of the brain has no data, it was cut off or its signal was lost. If those
    zeros counted as background, registration would stretch the rest to fill their place.
    """
    prior = shrink(fa_prior(), 3.0)
    spacing = Grid.of(prior).spacing
    in_view = voxels(affine.resample(new_image(np.ones_like(voxels(fa)), fa.affine), prior)) > 0
    absent = (voxels(prior) > _BRAIN_FA) & (voxels(affine.resample(fa, prior)) == 0)
    lost = erode(absent, _LOST_MM, spacing)
    if lost.any():
        in_view &= ~dilate(lost, 2.5 * _LOST_MM, spacing)
    return new_image(in_view, prior.affine)


def _judged(transform: Transform, fa: Image, target: Image, name: str, least: float) -> Fit:
    """Score by the correlation inside the brain: any blob would match the brain's outline."""
    inside = voxels(transform.resample(new_image(voxels(fa) > 0, fa.affine), target)) > 0.99
    found = voxels(transform.resample(fa, target))[inside]
    score = float(correlation(voxels(target)[inside], found)[0]) if inside.any() else 0.0
    if not score >= least:
        raise InputError(
            f"The FA map does not match {name}: the correlation after registration is"
            f" {score:.2f}, and at least {least} is expected. Check that the scan shows a brain,"
            " its orientation and its gradient files, and that a ready-made map is skull-stripped."
        )
    return Fit(transform, score)


def _cubic(transform: Transform, fa: Image, grid: Grid) -> Image:
    """Linear interpolation would flatten thin tracts, and pin their crests to the old voxels."""
    return new_image(voxels(transform.resample(fa, grid, order=3)).clip(0, 1), grid.affine)
