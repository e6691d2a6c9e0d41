"""The settings that decide what a study's features mean. A model needs them unchanged."""

import json

from neurosieve.pipelines.options import flatten
from neurosieve.pipelines.settings import StudySettings

TEMPLATE_SETTINGS = {"vbm-svm-rfe": "vbm.template", "tbss-ga-ann": "diffusion.template"}
"""By preset, the setting that takes a saved study template."""
_REST = (
    *("drop_volumes", "normalisation", "voxel_mm", "fwhm_mm", "order", "motion_regressors"),
    *("tissue_regressors", "global_signal", "scrub_fd_mm", "band", "filtering"),
    *("falff_denominator", "reho_neighbours"),
)
_DIFFUSION = ("correct_motion", "max_b", "skeleton_threshold", "voxel_mm")
_MEASURING = {
    "subfields-sbe-svm": ("segmentation.bias_fwhm", "subfields.atlas_space"),
    "vbm-svm-rfe": ("segmentation.bias_fwhm", "vbm.fwhm"),
    "rest-rfe-rf": tuple(f"rest.{key}" for key in _REST),
    "tbss-ga-ann": tuple(f"diffusion.{key}" for key in _DIFFUSION),
}


def measuring_settings(settings: StudySettings) -> dict[str, str]:
    """Each value is in JSON. There are none where another program does the measuring."""
    elsewhere = {
        "subfields-sbe-svm": settings.subfields.engine != "embedded",
        "rest-rfe-rf": settings.rest.timeseries is not None,
    }
    flat = flatten(settings.model_dump(mode="json"))
    keys = () if elsewhere.get(settings.preset) else _MEASURING[settings.preset]
    return {key: json.dumps(flat[key]) for key in keys}
