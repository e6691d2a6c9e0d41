"""Subregions of one scan: a local warp of the atlas, refined on the scan's intensities.

The work is done on the template's 1 mm grid, where each voxel counts for the volume that the warp
gives it. Small regions are thus measured alike, whatever the scan's voxels and pose.
"""

from dataclasses import dataclass

import numpy as np

from neurosieve.methods.anat.coverage import brain_coverage
from neurosieve.methods.images import Array, Image, new_image, voxels
from neurosieve.methods.registration.diffeomorphic import register
from neurosieve.methods.registration.grids import channels_of, field_of_view
from neurosieve.methods.registration.similarity import correlation
from neurosieve.methods.registration.smoothing import blur, shrink
from neurosieve.methods.registration.transform import Transform
from neurosieve.methods.subregions.atlas import SubregionAtlas
from neurosieve.methods.subregions.continuity import continuity
from neurosieve.methods.subregions.mixture import tissue_fractions
from neurosieve.methods.subregions.template import (
    BOX,
    HALVES,
    TISSUES,
    distance_from,
    outlines,
    template,
    template_tissues,
)

_REGISTERED_MM = 8
_REFINED_MM = 5
# How far a border may lie from where the warp puts it.
_SLACK_MM = 1.0
_LEAST_PRIOR = 0.01


@dataclass(frozen=True)
class Subregions:
    volumes: dict[str, float]
    """In mm³: `left_` and `right_` before each region and each whole structure."""
    labels: Image
    """The likeliest region, on the scan's grid. Volumes do not come from it."""
    label_names: dict[int, str]
    score: float
    """The correlation of the warped scan with the template, on the side where it is lower."""
    coverage: float
    """The share of the atlas that the scan measured, with a margin."""


def segment_subregions(
    corrected: Image,
    tissues: Image,
    mni_to_native: Transform,
    atlas: SubregionAtlas,
    remove_cortex: bool = True,
) -> Subregions:
    """From the T1 route's bias-free scan, its grey matter, white matter and CSF, and its warp."""
    distance = distance_from(np.concatenate([outlines(), atlas.maps]))
    crop = mni_to_native.reach(field_of_view(BOX.with_spacing(8)), corrected)
    scan, tissues = corrected.slicer[crop], tissues.slicer[crop]
    brain = _strip(scan, tissues)
    unseen = voxels(Transform().resample(brain_coverage(corrected, mni_to_native).unseen, BOX))
    warp = _register(brain, mni_to_native, distance < _REGISTERED_MM, unseen < 0.5)

    near = distance < _REFINED_MM
    intensities = voxels(warp.resample(scan, BOX))
    shares, priors = _priors(atlas)
    fractions = np.zeros_like(priors)
    start = channels_of(warp.resample(tissues, BOX))
    fractions[:, near] = tissue_fractions(intensities[near], priors[:, near], start[:, near])
    posteriors = shares * fractions[[TISSUES.index(region.tissue) for region in atlas.regions]]
    if remove_cortex:
        outline = np.maximum(outlines().sum(axis=0), atlas.maps.sum(axis=0))
        hippocampal = [(r.structure, r.tissue) == ("hippocampus", "GM") for r in atlas.regions]
        posteriors[hippocampal] *= continuity(intensities, outline)

    warped, expected = voxels(warp.resample(brain, BOX)), voxels(template())
    score = min(
        correlation(expected[half][near[half]], warped[half][near[half]])[0]
        for half in HALVES.values()
    )
    labels, label_names = _labels(posteriors, atlas, warp, scan)
    whole = np.zeros(corrected.shape, dtype=np.uint8)
    whole[crop] = labels
    return Subregions(
        _volumes(posteriors * voxels(warp.jacobian(BOX)), atlas),
        new_image(whole, corrected.affine),
        label_names,
        score,
        _coverage(unseen, intensities, atlas),
    )


def _register(brain: Image, initial: Transform, region: Array, seen: Array) -> Transform:
    """Only what was seen counts, or the warp would squeeze the atlas into it."""
    return register(
        template(),
        brain,
        metric="correlation",
        initial=initial,
        mask=new_image(region & seen if seen[region].any() else region, BOX.affine),
        schedule=((3.0, 15), (1.5, 15)),
        fluid_mm=4.0,
        elastic_mm=1.0,
    ).transform


def _coverage(unseen: Array, intensities: Array, atlas: SubregionAtlas) -> float:
    """A cut also distorts the warp and the mixture for some way around it."""
    clear = distance_from(unseen[None]) > _REFINED_MM if unseen.max() >= 0.5 else True
    return float(np.average(clear & (intensities != 0), weights=atlas.maps.sum(axis=0)))


def _strip(scan: Image, tissues: Image) -> Image:
    """Darken what is not brain. Left in, vessels and dura draw the amygdala outwards."""
    values, maps = voxels(scan), voxels(tissues)
    inside, csf = maps.sum(axis=3), maps[..., 2]
    dark = 0.7 * (values * csf).sum() / (csf.sum() + 1e-6)
    return new_image(values * inside + dark * (1 - inside), scan.affine)


def _priors(atlas: SubregionAtlas) -> tuple[Array, Array]:
    """Each region's share of its tissue, and each tissue's probability, before the scan is seen."""
    regions = blur(atlas.maps, _SLACK_MM, reach=4.0)
    unlabelled = np.maximum(1 - atlas.maps.sum(axis=0), 0)
    tissues = blur(template_tissues() * unlabelled, _SLACK_MM, reach=4.0) + _LEAST_PRIOR
    kinds = [TISSUES.index(region.tissue) for region in atlas.regions]
    for kind, region in zip(kinds, regions, strict=True):
        tissues[kind] += region
    return regions / tissues[kinds], tissues


def _volumes(amounts: Array, atlas: SubregionAtlas) -> dict[str, float]:
    volumes: dict[str, float] = {}
    for side, half in HALVES.items():
        sums = amounts[:, half].sum(axis=(1, 2, 3), dtype=float)
        for structure, whole in atlas.wholes.items():
            parts = [part for part in atlas.parts(side) if part[1].structure == structure]
            volumes |= {f"{side}_{region.name}": float(sums[index]) for index, region in parts}
            if parts:
                counted = [index for index, region in parts if region.in_whole]
                volumes[f"{side}_{whole}"] = float(sums[counted].sum())
    return volumes


def _labels(
    posteriors: Array, atlas: SubregionAtlas, warp: Transform, grid: Image
) -> tuple[Array, dict[int, str]]:
    count = len(atlas.regions)
    likeliest = posteriors.argmax(axis=0).astype(np.float32) + 1
    likeliest[HALVES["right"]] += count
    names = {
        offset + index + 1: f"{side}_{region.name}"
        for side, offset in (("left", 0), ("right", count))
        for index, region in atlas.parts(side)
    }
    # The warp is smooth, and far quicker to invert on a coarse grid.
    coarse = Transform(warp.matrix, None if warp.field is None else shrink(warp.field, 3.0))
    to_template = coarse.inverse(grid)
    total = to_template.resample(new_image(posteriors.sum(axis=0), BOX.affine), grid)
    labels = to_template.resample(new_image(likeliest, BOX.affine), grid, order=0)
    return voxels(labels) * (voxels(total) > 0.5), names
