"""Modulated grey and white matter in a template's space."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from neurosieve.methods.anat.coverage import brain_coverage
from neurosieve.methods.errors import InputError
from neurosieve.methods.images import Array, Image, new_image, read_scan, voxel_ml, voxels
from neurosieve.methods.registration.grids import MNI_GRID, channels_of, image_of
from neurosieve.methods.registration.smoothing import smooth
from neurosieve.methods.registration.template import Gaps, StudyTemplate, build_template
from neurosieve.methods.registration.transform import Transform
from neurosieve.methods.resources import spm_image

MIN_SCORE = 0.75
# A smoothed voxel is spoilt if unseen brain makes up more of it than this.
_TRACE = 0.1


@dataclass(frozen=True)
class Morphometry:
    modulated: Image
    """Grey and white matter on `MNI_GRID`; NaN in brain that the scan did not cover."""
    template_to_native: Transform
    score: float
    """The correlation of the warped tissues with the template's."""
    min_jacobian: float
    volume_kept: float
    """Modulated volume over native volume."""


def tissue_template(path: Path | None) -> StudyTemplate:
    """A saved template of grey and white matter, or else the priors."""
    if path is None:
        return StudyTemplate(spm_image("tissues").slicer[..., :2])
    template = StudyTemplate.load(path)
    if template.image.shape != (*MNI_GRID.shape, 2):
        raise InputError(f"{path.name} is not a study template of grey and white matter.")
    return template


def build_tissue_template(
    tissues: Sequence[Sequence[Path]],
    mni_to_native: Sequence[Path],
    t1s: Sequence[Path],
    work_dir: Path,
    nprocs: int = 1,
) -> StudyTemplate:
    """From each person's grey and white matter. The priors stand in for what no scan measured."""

    def unseen(index: int) -> Array:
        t1, warp = read_scan(t1s[index]), Transform.load(mni_to_native[index])
        return voxels(brain_coverage(t1, warp).unseen)

    gaps = Gaps(unseen, channels_of(tissue_template(None).image))
    return build_template(tissues, mni_to_native, MNI_GRID, work_dir, nprocs=nprocs, gaps=gaps)


def normalise(
    tissues: Image, mni_to_native: Transform, template: StudyTemplate, t1: Image
) -> Morphometry:
    """Warp a scan's grey and white matter, 4D, to a template, starting from the priors' warp."""
    coverage = brain_coverage(t1, mni_to_native)
    mask = None if coverage.is_whole else new_image(1 - voxels(coverage.unseen), MNI_GRID.affine)
    transform, score = template.register(tissues, mni_to_native, mask)
    if not score >= MIN_SCORE:
        raise InputError(
            f"The warp to the template failed: its score is {score:.2f}, and at least"
            f" {MIN_SCORE} is expected."
        )
    if not coverage.is_whole:
        coverage = brain_coverage(t1, transform)
    modulated = transform.modulate(tissues, MNI_GRID)
    after, before = (channels_of(image).sum() * voxel_ml(image) for image in (modulated, tissues))
    return Morphometry(
        without_unseen(modulated, coverage.unseen),
        transform,
        score,
        float(voxels(transform.jacobian(MNI_GRID)).min()),
        float(after / before),
    )


def without_unseen(modulated: Image, unseen: Image) -> Image:
    """NaN in the brain that the scan did not measure."""
    missing = voxels(Transform().resample(unseen, modulated)) > 0.5
    return image_of(np.where(missing, np.nan, channels_of(modulated)), modulated, modulated.ndim)


def smooth_seen(modulated: Image, fwhm_mm: float) -> Image:
    """Smooth what was seen; NaN wherever missing voxels would make up a noticeable part."""
    amounts = channels_of(modulated)
    smoothed = channels_of(smooth(image_of(np.nan_to_num(amounts), modulated), fwhm_mm))
    missing = channels_of(smooth(image_of(np.isnan(amounts[:1]), modulated), fwhm_mm))[0]
    smoothed /= np.where(missing > _TRACE, np.nan, 1 - missing)
    return image_of(smoothed, modulated, modulated.ndim)
