"""Cluster and TFCE permutation tests against nilearn's `permuted_ols`, on the same maps.

Eighty simulated grey-matter maps (3 mm voxels, 8 mm smoothness) hold eight effects, from absent to
strong, so that the p-values to compare span the range.
"""

from functools import partial
from pathlib import Path

import nilearn
import numpy as np
from nilearn.maskers import NiftiMasker
from nilearn.mass_univariate import permuted_ols
from scipy import ndimage

from benchmarks.pages import Row, Rows, against, rounded
from benchmarks.timing import cpu_seconds
from neurosieve.methods.features import VoxelLayout
from neurosieve.methods.images import Array, new_image, voxels
from neurosieve.methods.resources import spm_image
from neurosieve.methods.stats.design import make_design
from neurosieve.methods.stats.inference import infer_maps
from neurosieve.methods.stats.permutation import familywise_p
from neurosieve.methods.stats.settings import StatsSettings

SUBJECTS = 80


def simulate() -> tuple[Array, VoxelLayout, Array, Array]:
    rng = np.random.default_rng(0)
    priors = spm_image("tissues").slicer[::2, ::2, ::2, 0]
    mask = voxels(priors) > 0.2
    noise = rng.standard_normal((SUBJECTS, *mask.shape), dtype=np.float32)
    values = ndimage.gaussian_filter(noise, 8 / 2.355 / 3, axes=(1, 2, 3))[:, mask]
    values /= values.std()
    group = np.arange(SUBJECTS, dtype=float) % 2
    places = np.argwhere(mask)
    for effect, centre in zip(np.linspace(0, 1.2, 8), rng.choice(places, 8), strict=True):
        values[np.ix_(group == 1, np.linalg.norm(places - centre, axis=1) < 4)] -= effect
    layout = VoxelLayout(mask[None], priors.affine, ("GM",))
    return values, layout, group, rng.standard_normal((SUBJECTS, 4))


def against_nilearn(work: Path) -> Rows:
    values, layout, group, covariates = simulate()
    design = make_design(group, covariates)
    masker = NiftiMasker(new_image(layout.masks[0], layout.affine)).fit()
    for name, correction, draws, options, output in (
        ("Cluster mass", "permutation", 1000, {"threshold": 0.001}, "logp_max_mass"),
        ("TFCE", "tfce", 200, {"tfce": True}, "logp_max_tfce"),
    ):
        # nilearn joins voxels by their faces only.
        settings = StatsSettings(correction=correction, permutations=draws, connectivity=6)
        infer_maps(values, layout, design, settings.model_copy(update={"permutations": 19}))
        seconds, ours = cpu_seconds(partial(infer_maps, values, layout, design, settings))
        peer = partial(permuted_ols, n_perm=draws, masker=masker, random_state=0, **options)
        peer_seconds, theirs = cpu_seconds(partial(peer, group[:, None], values, covariates))
        timed: Row = {
            "Test": f"{name}, {draws:,} permutations",
            "Seconds": rounded(seconds),
            f"nilearn {nilearn.__version__}": against(seconds, peer_seconds),
            "t differs by": f"{np.abs(ours.statistic - theirs['t'][0]).max():.0e}",
        }
        yield timed | agreement(ours.p, 10 ** -theirs[output][0])
    # nilearn sums TFCE over 100 steps up to each map's own peak, and omits their width.
    observed = np.abs(theirs["tfce"][0]) * np.abs(theirs["t"]).max()
    null = theirs["h0_max_tfce"][0] * theirs["h0_max_t"][0]
    restored = dict.fromkeys(timed, "") | {"Test": "The same, with nilearn's step width restored"}
    yield restored | agreement(ours.p, familywise_p(observed, null))


def agreement(ours: Array, theirs: Array) -> Row:
    either = np.minimum(ours, theirs) < 0.5
    found = np.array([ours, theirs]) <= 0.05 + 1e-9
    counts = (*found.sum(axis=1), found.all(axis=0).sum())
    return {
        "r of p-values": f"{np.corrcoef(ours[either], theirs[either])[0, 1]:.3f}",
        "Mean difference": f"{np.abs(ours - theirs)[either].mean():.3f}",
        "Significant voxels: ours, nilearn's, shared": ", ".join(map(str, counts)),
    }
