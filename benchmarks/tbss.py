"""The skeleton test on simulated raw scans: a planted loss of FA, and groups that do not differ."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.pages import Row, Rows, result, rounded
from benchmarks.timing import cpu_seconds, fresh
from neurosieve.methods.diffusion import normalisation
from neurosieve.methods.diffusion.preprocessing import preprocess
from neurosieve.methods.diffusion.projection import project
from neurosieve.methods.diffusion.settings import DiffusionSettings
from neurosieve.methods.diffusion.skeleton import Skeleton, skeletonise
from neurosieve.methods.diffusion.tracts import name_tracts
from neurosieve.methods.features import VoxelLayout
from neurosieve.methods.images import Array, load
from neurosieve.methods.registration.transform import Transform
from neurosieve.methods.simulation.dwi import WhiteMatter, single_shell
from neurosieve.methods.simulation.head import Head
from neurosieve.methods.stats.design import make_design
from neurosieve.methods.stats.inference import infer_maps
from neurosieve.methods.stats.settings import StatsSettings

TRACT, LOSS = "Corticospinal_tract_R", 0.15
GROUP, UNDAMAGED, NULL_COHORTS = 12, 36, 100
SETTINGS = DiffusionSettings()


def fit_scan(head: Head, loss: float, path: Path) -> float:
    scan = WhiteMatter(head, head.grid(2.5), {TRACT: loss}).scan(single_shell(12))
    seconds, result = cpu_seconds(lambda: preprocess(scan.image, scan.gradients, phase_axis=1))
    result.maps.scalars["fa"].to_filename(path)
    return seconds


def spread_mm(heads: Sequence[Head], transforms: Sequence[Transform], skeleton: Skeleton) -> float:
    """How far the anatomy that lands on a skeleton voxel differs between subjects: RMS."""
    points = skeleton.centres[::50]
    true = [head.to_mni(t.points(points)) for head, t in zip(heads, transforms, strict=True)]
    return float(np.sqrt(np.var(true, axis=0).sum(axis=1).mean()))


def skeleton_values(folder: Path) -> tuple[Skeleton, Array, list[Row]]:
    """The damaged subjects come first."""
    heads = [Head(1000 + index) for index in range(GROUP + UNDAMAGED)]
    paths = [folder / f"{head.seed}.nii" for head in heads]
    fitting = [fit_scan(head, LOSS * (n < GROUP), paths[n]) for n, head in enumerate(heads)]
    affines = [normalisation.align_to_mni(load(path)).transform for path in paths]
    building, template = cpu_seconds(
        lambda: normalisation.build_fa_template(paths, affines, SETTINGS.voxel_mm, folder).image
    )
    mean_fa = normalisation.skeleton_space(template, SETTINGS.voxel_mm)
    skeleton = skeletonise(mean_fa, SETTINGS.skeleton_threshold)

    def place(index: int) -> tuple[Transform, Array]:
        fa = load(paths[index])
        warp = normalisation.warp_to_template(fa, affines[index], template, SETTINGS.voxel_mm)
        return warp.transform, project({"fa": fa}, warp.transform, skeleton)["fa"]

    placing, placed = cpu_seconds(lambda: [place(index) for index in range(len(heads))])
    warps, values = zip(*placed, strict=True)
    rows = [
        result(
            "Seconds a subject",
            f"Motion and tensors {rounded(np.median(fitting))}, template"
            f" {rounded(building / len(heads))}, warp and projection"
            f" {rounded(placing / len(heads))}",
        ),
        result(
            "Misalignment between subjects on the skeleton",
            f"{spread_mm(heads, affines, skeleton):.2f} mm after the affine,"
            f" {spread_mm(heads, warps, skeleton):.2f} mm after the warp",
        ),
    ]
    return skeleton, np.array(values), rows


def significant(values: Array, skeleton: Skeleton, permutations: int, seed: int) -> Array:
    """The first half of the rows against the second."""
    settings = StatsSettings(correction="tfce", tfce_e=1, permutations=permutations, seed=seed)
    layout = VoxelLayout(skeleton.mask[None], skeleton.affine, ("FA",))
    result = infer_maps(values, layout, make_design(np.arange(2 * GROUP) < GROUP), settings)
    return result.p <= settings.alpha


def skeleton_test(work: Path) -> Rows:
    skeleton, values, rows = skeleton_values(fresh(work))
    yield from rows
    tracts = name_tracts(skeleton, None)
    planted = tracts.labels == tracts.names.index(TRACT) + 1
    found = significant(values[: 2 * GROUP], skeleton, 1000, 0)
    yield result(
        f"{LOSS:.0%} less FA in the right corticospinal tract, {GROUP} against {GROUP}",
        f"{found.sum():,} of {found.size:,} voxels are significant: {planted[found].mean():.0%} in"
        f" that tract's label, and {np.sum(skeleton.centres[found, 0] < 0)} on the left. They are"
        f" {found[planted].mean():.0%} of the tract",
    )
    rng = np.random.default_rng(0)
    draws = [GROUP + rng.permutation(UNDAMAGED)[: 2 * GROUP] for _ in range(NULL_COHORTS)]
    false = sum(significant(values[rows], skeleton, 99, n).any() for n, rows in enumerate(draws))
    yield result(
        f"Null cohorts with any finding at p <= 0.05, all drawn from {UNDAMAGED} undamaged heads",
        f"{false} of {NULL_COHORTS}",
    )
