"""Grey matter, white matter and CSF from a whole-head T1 scan."""

from dataclasses import dataclass

import numpy as np

from neurosieve.methods.anat.cleanup import remove_strays, settle
from neurosieve.methods.anat.coverage import brain_coverage
from neurosieve.methods.anat.head import brain_and_skull
from neurosieve.methods.anat.mixture import to_bins
from neurosieve.methods.anat.sampling import require_coverage, tissue_priors
from neurosieve.methods.anat.settings import SegmentationSettings
from neurosieve.methods.anat.unified import HeadModel, fit_head, without_bias
from neurosieve.methods.anat.volumes import tissue_volumes
from neurosieve.methods.errors import InputError
from neurosieve.methods.images import Array, Image
from neurosieve.methods.registration.grids import MNI_GRID, Grid, channels_of, image_of, unstack
from neurosieve.methods.registration.transform import Transform

MIN_SCORE = 0.5


@dataclass(frozen=True)
class Segmentation:
    tissues: Image
    """Probabilities of grey matter, white matter and CSF, 4D, on the scan's grid."""
    corrected: Image
    """The scan without its bias."""
    mni_to_native: Transform
    """From the space of SPM's priors (IXI549Space) to the scan's."""
    score: float
    """Within the skull, the correlation of the scan with what the warped priors predict."""
    coverage: float
    """The share of the brain that lies in the field of view, and not in zero padding."""

    @property
    def volumes(self) -> dict[str, float]:
        return tissue_volumes(*unstack(self.tissues))


def segment(t1: Image, settings: SegmentationSettings | None = None) -> Segmentation:
    """Segment a scan as `read_scan` gives it. One that is not a T1 of a brain is refused."""
    settings = settings or SegmentationSettings()
    t1 = image_of(channels_of(t1), t1, ndim=3)
    model = fit_head(t1, settings.bias_fwhm)
    require_t1_brain(model.score, model.mixture.tissue_means)
    corrected = without_bias(t1, model.log_gain)
    mni_to_native = model.native_to_mni.inverse()
    coverage = brain_coverage(t1, mni_to_native).share
    require_coverage(coverage)
    box = mni_to_native.reach(brain_and_skull(), t1)
    brain = _classify(model, corrected.slicer[box])
    tissues = np.zeros((3, *t1.shape), dtype=np.float32)
    tissues[:, *box] = brain
    return Segmentation(image_of(tissues, t1), corrected, mni_to_native, model.score, coverage)


def require_t1_brain(score: float, tissue_means: Array) -> None:
    """Refuse a fit to something else. The means begin with grey matter, white matter and CSF."""
    if not score >= MIN_SCORE:
        raise InputError(
            f"Segmentation failed: its score is {score:.2f},"
            f" and a brain gives at least {MIN_SCORE}. Check that the scan shows a whole brain and"
            " that its orientation is right."
        )
    gm, wm, csf = tissue_means[:3]
    if not csf < gm < wm:
        raise InputError(
            "The scan is not T1-weighted: white matter should be brighter than grey, and grey"
            " brighter than CSF."
        )


def _classify(model: HeadModel, corrected: Image) -> Array:
    """Grey matter, white matter and CSF, 3 x X x Y x Z."""
    values = channels_of(corrected)[0]
    bins = to_bins(values * model.bins_per_unit)
    priors = model.native_to_mni.resample(
        image_of(tissue_priors(), MNI_GRID), corrected, extend=True
    )
    evidence = channels_of(priors)
    for tissue, likelihood in zip(evidence, model.mixture.likelihoods(), strict=True):
        tissue *= likelihood[bins]
    evidence[3] = evidence[3:].sum(axis=0)
    evidence[:3] *= values != 0
    tissues = settle(evidence[:4], Grid.of(corrected).spacing)[:3]
    remove_strays(tissues)
    return tissues
