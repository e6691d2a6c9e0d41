"""The resting route against planted truth, DPABI, SPM and the anatomy of a real run."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage
from scipy.spatial.transform import Rotation

from benchmarks.data import real_data
from benchmarks.pages import Row, Rows, result, span
from benchmarks.timing import fresh, neurosieve
from neurosieve.methods.images import Array, Image, load, new_image, read_volumes, voxels
from neurosieve.methods.resources import aal
from neurosieve.methods.rest import falff, reho
from neurosieve.methods.rest.inspection import inspect_run
from neurosieve.methods.rest.motion import about_head, to_matrices
from neurosieve.methods.rest.networks import network_of, without_side
from neurosieve.methods.rest.normalisation import template_correlation, to_epi_template
from neurosieve.methods.rest.realignment import correct_slice_timing, estimate_motion
from neurosieve.methods.rest.resampling import realigned_mean
from neurosieve.methods.rest.settings import RestSettings
from neurosieve.methods.rest.space import standard_grid, standard_masks, template_on
from neurosieve.methods.rest.spectrum import ideal_filter
from neurosieve.methods.rest.streaming import read_series, write_series
from neurosieve.methods.simulation.bold import simulate_bold
from neurosieve.methods.simulation.head import Head

RUN = "sub-02/func/sub-02_task-oneback_bold.nii.gz"
SEED_MM = (-5, -49, 40)  # The posterior cingulate seed of Fox et al. (2005).


def against_dpabi() -> Row:
    known = np.load(real_data("dpabi-reference") / "maps.npz")
    bold, mask, tr, band = known["bold"], known["mask"], float(known["tr"]), tuple(known["band"])
    inner = np.pad(mask[1:-1, 1:-1, 1:-1], 1)
    filtered = known["filtered"][mask].T
    errors = {
        "ReHo": np.abs(reho(bold, mask)[inner] / known["reho27"][inner] - 1).max(),
        "fALFF": np.abs(falff(bold, mask, tr, band)[mask] / known["falff"][mask] - 1).max(),
        "filter": np.abs(ideal_filter(bold[mask].T, tr, band) - filtered).max() / filtered.max(),
    }
    found = ", ".join(f"{name} {error:.0e}" for name, error in errors.items())
    return result("Largest relative error against DPABI", found)


def apart(first: Array, second: Array, image: Image) -> Array:
    """For each volume, the mean distance between where two matrices put the head's voxels."""
    values = voxels(image)
    points = apply_affine(image.affine, np.argwhere(values > values.mean())[::20])
    return np.array(
        [np.linalg.norm(apply_affine(d, points), axis=1).mean() for d in first - second]
    )


def known_motion(raw: Path, folder: Path) -> Row:
    still, affine, rng = next(read_volumes(raw, 20)), load(raw).affine, np.random.default_rng(1)
    centre = from_matvec(np.eye(3), apply_affine(affine, np.array(still.shape) / 2))
    truth = [np.eye(4)]
    for turn, shift in rng.uniform(-3, 3, (40, 2, 3)):
        rigid = from_matvec(Rotation.from_rotvec(turn, degrees=True).as_matrix(), shift)
        truth.append(centre @ rigid @ np.linalg.inv(centre))
    noise = 0.01 * still[still > still.mean()].mean()
    moved = (
        ndimage.affine_transform(still, np.linalg.inv(affine) @ m @ affine, order=5, mode="nearest")
        + rng.normal(0, noise, still.shape)
        for m in truth
    )
    found = estimate_motion(write_series(folder / "moved.nii", moved, affine, 2.0), folder)
    errors = apart(to_matrices(found), np.array(truth), new_image(still, affine))[1:]
    return result(
        "A real volume moved by up to 3 mm and 3 degrees, 40 times, with noise",
        f"Mean error {errors.mean():.3f} mm; worst {errors.max():.3f} mm",
    )


def against_spm(raw: Path, folder: Path) -> Rows:
    bold = write_series(folder / "bold.nii", read_volumes(raw), load(raw).affine, 2.0)
    ours, spm = estimate_motion(bold, folder), real_data("spm-reference")
    theirs = np.loadtxt(spm / "rp_studyforrest.txt")
    mean = realigned_mean(bold, to_matrices(ours))
    distance = apart(to_matrices(ours), to_matrices(theirs), mean).mean()
    agreement = np.corrcoef(about_head(ours, mean).T, about_head(theirs, mean).T).diagonal(6)
    yield result(
        "The real run's motion against SPM's",
        f"{distance:.3f} mm apart; the six parameters correlate at {span(agreement)}",
    )

    grid = standard_grid(3.0)
    means = {
        "SPM": np.nan_to_num(voxels(load(spm / "wmean_studyforrest.nii.gz"))),
        "affine": voxels(to_epi_template(mean, nonlinear=False).resample(mean, grid)),
        "with the warp": voxels(to_epi_template(mean).resample(mean, grid)),
    }
    shared = np.all([values != 0 for values in means.values()], axis=0)
    template = template_on("epi", grid)[shared]
    scores: dict[str, Callable[[Array], float]] = {
        "The normalised mean's r with the EPI template, over the whole view": lambda values: (
            np.corrcoef(values[shared], template)[0, 1]
        ),
        "The same, smoothed and near the brain": lambda values: template_correlation(
            new_image(values * shared, grid.affine)
        ),
    }
    for measure, score in scores.items():
        yield result(measure, "; ".join(f"{k} {score(values):.3f}" for k, values in means.items()))


def simulated_normalisation() -> Rows:
    points = apply_affine(standard_grid(3.0).affine, np.argwhere(standard_masks(3.0).brain)[::10])
    landed: dict[bool, list[Array]] = {False: [], True: []}
    for head in map(Head, range(100, 108)):
        image = simulate_bold(head, volumes=8, voxel_mm=3.5, motion_mm=0).image
        mean = new_image(voxels(image)[..., 4:].mean(axis=3), image.affine)
        for nonlinear, places in landed.items():
            places.append(head.to_mni(to_epi_template(mean, nonlinear).points(points)))
    both = np.array([landed[False], landed[True]])
    for measure, reference in {
        "Eight simulated heads: scatter about their mean": both.mean(axis=1, keepdims=True),
        "The same heads: distance from the truth, which lies in another MNI template": points,
    }.items():
        affine, warped = np.linalg.norm(both - reference, axis=3).mean(axis=(1, 2))
        yield result(measure, f"Affine {affine:.1f} mm; with the warp {warped:.1f} mm")


def slice_timing(folder: Path) -> Row:
    rng, delays = np.random.default_rng(2), np.argsort(np.r_[0:33:2, 1:33:2]) * 2 / 33
    hz, phases = rng.uniform(0.01, 0.08, 20), rng.uniform(0, 2 * np.pi, (8, 8, 33, 20))

    def sampled(offsets: Array) -> Array:
        times = np.arange(230)[:, None, None, None, None] * 2.0 + offsets[:, None]
        return 1000 + np.cos(2 * np.pi * hz * times + phases).sum(axis=4)

    measured, truth = sampled(delays), sampled(np.full(33, delays.max() / 2))
    late = write_series(folder / "late.nii", measured, np.eye(4), 2.0)
    shifted = np.array(list(read_volumes(correct_slice_timing(late, delays, folder / "on.nii"))))
    before, after = (np.std(series - truth) / truth.std() for series in (measured, shifted))
    return result(
        "Planted interleaved slice delays",
        f"Error {before:.1%} of the signal before correction, {after:.1%} after",
    )


def networks(folder: Path) -> Rows:
    out, work = folder / "out", folder / "work"
    options = ["--task-id", "oneback", "--study", "rest-rfe-rf", "--nprocs", "1", "-w", work]
    bids = real_data("studyforrest-t1-bold")
    neurosieve("run", bids, out, "participant", *options)
    matrix = pd.read_csv(next(out.rglob("*_relmat.tsv")), sep="\t", index_col=0)
    yield result("Missing regions in the real run", ", ".join(matrix.index[matrix.isna().all()]))
    stems, pairs = matrix.index.map(without_side).to_numpy(), np.triu_indices(len(matrix), 1)
    r, homotopic = matrix.to_numpy()[pairs], (stems[:, None] == stems)[pairs]
    yield result(
        "Mean r of homotopic pairs, and of the others",
        f"{np.nanmean(r[homotopic]):.2f} and {np.nanmean(r[~homotopic]):.2f}",
    )

    motion = np.loadtxt(next(work.rglob("centre/motion.txt")))
    run = inspect_run(next(work.rglob("normalised.nii")), motion, 2.0, RestSettings())
    inside = voxels(run.mask) > 0
    series = run.denoiser.clean(read_series(next(work.rglob("smoothed.nii")), inside))
    near = np.linalg.norm(apply_affine(run.mask.affine, np.argwhere(inside)) - SEED_MM, axis=1)
    seed = series[:, near <= 6].mean(axis=1)
    r = seed @ series / (np.linalg.norm(seed) * np.linalg.norm(series, axis=0))
    regions = pd.Series(aal().labels_on(run.mask)[inside]).map(aal().regions)[near > 20].dropna()
    distant = pd.Series(r, dtype=float)[regions.index]
    for measure, groups, count in (
        (f"A posterior cingulate seed {SEED_MM}, beyond 20 mm: the strongest regions", regions, 5),
        ("The same: the strongest networks", regions.map(network_of), 3),
    ):
        strongest = distant.groupby(groups).mean().nlargest(count)
        yield result(measure, ", ".join(f"{name} {r:.2f}" for name, r in strongest.items()))


def accuracy(work: Path) -> Rows:
    folder, raw = fresh(work), real_data("studyforrest-t1-bold") / RUN
    yield against_dpabi()
    yield known_motion(raw, folder)
    yield slice_timing(folder)
    yield from against_spm(raw, folder)
    yield from simulated_normalisation()
    yield from networks(folder)
