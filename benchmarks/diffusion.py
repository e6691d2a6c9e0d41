"""Motion correction and the tensor fit against DIPY's, on simulated scans with known motion."""

import logging
from pathlib import Path

import numpy as np
from dipy.align import motion_correction
from dipy.core.gradients import gradient_table
from dipy.reconst.dti import TensorModel
from nibabel.affines import apply_affine

from benchmarks.pages import Row, Rows, against, rounded
from benchmarks.timing import cpu_seconds
from neurosieve.methods.diffusion.mask import brain_mask
from neurosieve.methods.diffusion.motion import estimate_motion
from neurosieve.methods.diffusion.tensor import fit_tensor
from neurosieve.methods.images import Array, voxels
from neurosieve.methods.simulation.dwi import DwiScan, WhiteMatter, single_shell
from neurosieve.methods.simulation.head import Head

CASES = {
    "30 directions, b=1000, motion SD 1 mm and 1°": (11, single_shell(30), 1.0),
    "12 directions, b=2000, motion SD 3 mm and 3°": (12, single_shell(12, 2000), 3.0),
}
DIPY_VOLUMES = 4
"""DIPY registers each volume alone, so a few give its time and error per volume."""


def correct(scan: DwiScan) -> tuple[Array, Array]:
    """All that DIPY's call does, and the mask: estimate the moves and resample the series."""
    motion = estimate_motion(scan.image, scan.gradients, phase_axis=1)
    mask = brain_mask(motion.mean(scan.image, scan.gradients.shells()[0]))
    motion.undo(scan.image, mask)
    return motion.total, mask


def error_mm(scan: DwiScan, moves: Array, mask: Array) -> float:
    """RMS over the brain, averaged over the weighted volumes that `moves` has."""
    points = apply_affine(scan.image.affine, np.argwhere(mask))
    misses = (moves - scan.moves[: len(moves)])[1:]
    lengths = [np.linalg.norm(apply_affine(miss, points), axis=1) for miss in misses]
    return float(np.sqrt(np.mean(np.square(lengths), axis=1)).mean())


def compare_motion(scan: DwiScan) -> tuple[Array, Row]:
    seconds, (moves, mask) = cpu_seconds(lambda: correct(scan))
    few = np.arange(DIPY_VOLUMES + 1)
    table = gradient_table(scan.gradients.bvals[few], bvecs=scan.gradients.directions[few])
    theirs, (_, matrices) = cpu_seconds(
        lambda: motion_correction(voxels(scan.image)[..., few], table, affine=scan.image.affine)
    )
    ours, theirs = seconds / (len(moves) - 1), theirs / DIPY_VOLUMES
    errors = [
        error_mm(scan, found, mask)
        for found in (np.tile(np.eye(4), (len(few), 1, 1)), moves[few], matrices.transpose(2, 0, 1))
    ]
    return mask, {
        "Seconds a volume": rounded(ours),
        "DIPY": against(ours, theirs),
        **{
            name: f"{error:.2f} mm"
            for name, error in zip(("Error before", "After", "After DIPY"), errors, strict=True)
        },
    }


def compare_tensors(scan: DwiScan, mask: Array) -> Row:
    table = gradient_table(scan.gradients.bvals, bvecs=scan.gradients.directions)
    ours, maps = cpu_seconds(lambda: fit_tensor(scan.image, scan.gradients, mask))
    theirs, fa = cpu_seconds(lambda: TensorModel(table).fit(voxels(scan.image)[mask]).fa)
    difference = np.percentile(np.abs(voxels(maps.scalars["fa"])[mask] - fa), 99.9)
    return {
        "Tensor fit, seconds": rounded(ours),
        "DIPY's default solver": against(ours, theirs),
        "99.9% of FA values agree within": f"{difference:.0e}",
    }


def against_dipy(work: Path) -> Rows:
    logging.disable(logging.WARNING)
    tensors: list[Row] = []
    for name, (seed, gradients, motion) in CASES.items():
        head = Head(seed)
        scan = WhiteMatter(head, head.grid(2.5)).scan(gradients, motion)
        fit_tensor(scan.image, scan.gradients, correct(scan)[1])  # Compiles the kernels.
        mask, row = compare_motion(scan)
        yield {"Scan": name} | row
        tensors.append({"Scan": name.partition(",")[0]} | compare_tensors(scan, mask))
    yield from tensors
