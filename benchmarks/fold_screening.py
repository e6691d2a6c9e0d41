"""Cluster screening in all 80 leave-one-out folds: downdating against refitting each fold."""

from pathlib import Path

import numpy as np
from scipy import ndimage

from benchmarks.pages import Rows, against, result, rounded
from benchmarks.timing import cpu_seconds
from neurosieve.methods.features import VoxelLayout
from neurosieve.methods.images import Array, voxels
from neurosieve.methods.resources import spm_image
from neurosieve.methods.stats.design import make_design
from neurosieve.methods.stats.fold_glm import FoldGLM
from neurosieve.methods.stats.glm import Fit, fit_glm
from neurosieve.methods.stats.screening import ClusterScreen

SUBJECTS = 80


def against_refitting(work: Path) -> Rows:
    rng = np.random.default_rng(0)
    priors = spm_image("tissues")
    masks = np.moveaxis(voxels(priors)[..., :2] > 0.2, 3, 0)
    noise = (rng.standard_normal(masks.shape[1:], dtype=np.float32) for _ in range(SUBJECTS))
    values = np.stack([np.stack([ndimage.gaussian_filter(one, 2.3)] * 2)[masks] for one in noise])
    group, covariates = np.arange(SUBJECTS) % 2, rng.standard_normal((SUBJECTS, 4))
    screen = ClusterScreen(VoxelLayout(masks, priors.affine, ("GM", "WM")))
    folds = [np.delete(np.arange(SUBJECTS), row) for row in range(SUBJECTS)]

    def features(fit: Fit) -> Array:
        return screen.select(fit).means(values)

    def downdate() -> list[Array]:
        model = FoldGLM(values, group, covariates)
        return [features(model.fit(train)) for train in folds]

    def refit() -> list[Array]:
        designs = [make_design(group[train], covariates[train]) for train in folds]
        return [features(fit_glm(values[t], d)) for t, d in zip(folds, designs, strict=True)]

    features(fit_glm(values, make_design(group)))
    (quick, downdated), (slow, refitted) = cpu_seconds(downdate), cpu_seconds(refit)
    same = sum(map(np.array_equal, downdated, refitted))
    yield result(f"{SUBJECTS} folds over {values.shape[1]:,} voxels, seconds", rounded(quick))
    yield result("The same when each fold is refitted", against(quick, slow))
    yield result("Folds with the same features", f"{same} of {SUBJECTS}")
