"""Telling the hippocampus from cortex that the warp has laid it over.

Beside a round, upright hippocampus, the collateral sulcus rises to where the template has CA1. Only
a sheet of white matter parts the two, and it is too thin to steer the warp. So the atlas is let
diffuse through grey matter alone, in the scan and in the template. It stays in the hippocampus, but
drains from cortex into the rest of the cortex.
"""

import numpy as np

from neurosieve.methods.images import Array, voxels
from neurosieve.methods.registration.smoothing import blur
from neurosieve.methods.subregions.template import distance_from, template, template_tissues

# In the open, these spread a point over about 5 mm.
_STEPS = 30
_RATE = 0.4
# How far from grey matter's intensity a voxel still conducts, in grey-to-white contrasts. The
# hippocampus has dark layers and cysts of its own.
_BRIGHTER, _DARKER = 0.2, 0.4
_NOISE_VOXELS = 0.5
_NEARBY_MM = 5
# What stays in a voxel, over what stays in the template: from none of it to all of it belongs.
_KEPT = (0.6, 0.8)


def continuity(intensities: Array, outline: Array) -> Array:
    """From 0 to 1: how well each voxel of the box is joined to the grey matter within `outline`.

    `intensities` is the warped scan, which shows white matter where the template does.
    """
    core = outline > 0.9
    white = (template_tissues()[1] > 0.9) & (distance_from(outline[None]) < _NEARBY_MM)
    found, usual = (
        _diffuse(outline, _conductance(values, core, white))
        for values in (intensities, voxels(template()))
    )
    return np.interp((found + 1e-6) / (usual + 1e-6), _KEPT, (0, 1)).astype(np.float32)


def _conductance(intensities: Array, core: Array, white: Array) -> Array:
    grey = np.median(intensities[core])
    contrast = np.median(intensities[white]) - grey
    excess = (blur(intensities[None], _NOISE_VOXELS)[0] - grey) / max(contrast, 1e-9)
    return np.exp(-0.5 * np.maximum(excess / _BRIGHTER, -excess / _DARKER) ** 2)


def _diffuse(amounts: Array, conductance: Array) -> Array:
    amounts = amounts.copy()
    views = [(amounts.swapaxes(0, axis), conductance.swapaxes(0, axis)) for axis in range(3)]
    links = [(along, _RATE * np.minimum(ease[1:], ease[:-1])) for along, ease in views]
    for along, rate in links * _STEPS:
        flow = rate * (along[1:] - along[:-1])
        along[1:] -= flow
        along[:-1] += flow
    return amounts
