"""Which of a session's diffusion runs are used, and joining them into one series."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from neurosieve.methods.diffusion.gradients import B0_LIMIT, Gradients, read_gradients
from neurosieve.methods.errors import InputError
from neurosieve.methods.gaps import filled_volumes
from neurosieve.methods.images import Image, new_image, open_scan


@dataclass(frozen=True)
class DwiRun:
    image: Path
    bval: Path
    bvec: Path
    protocol: str = ""
    """Equal for runs with the same distortion and contrast: phase encoding and echo time."""
    phase_axis: int | None = None
    """The voxel axis of phase encoding, if it is known."""

    def gradients(self) -> Gradients:
        return read_gradients(self.image, self.bval, self.bvec)


def choose_runs(runs: Sequence[DwiRun]) -> list[DwiRun]:
    """Of the sets of runs that share a grid and a protocol, the one with the most directions.

    A tie goes to the earlier run. Only headers and gradient files are read.
    """
    sets: list[list[DwiRun]] = []
    for run in runs:
        if alike := next((members for members in sets if _poolable(members[0], run)), None):
            alike.append(run)
        else:
            sets.append([run])
    tables = [Gradients.join([run.gradients() for run in members]) for members in sets]
    directions = [table.directional.sum() * table.determine_tensor() for table in tables]
    if not any(directions):
        raise InputError(
            f"No tensor can be fitted to {', '.join(run.image.name for run in runs)}: it takes a"
            f" volume with b <= {B0_LIMIT:.0f} s/mm^2 and six independent directions above that."
        )
    return sets[int(np.argmax(directions))]


def _poolable(first: DwiRun, second: DwiRun) -> bool:
    (one, one_affine), (other, other_affine) = (open_scan(r.image, 4) for r in (first, second))
    return (
        first.protocol == second.protocol
        and one.shape[:3] == other.shape[:3]
        and np.allclose(one_affine, other_affine, atol=0.01)
    )


def join_runs(runs: Sequence[DwiRun], max_b: float) -> tuple[Image, Gradients]:
    """The volumes that the tensor fit needs, with the runs' b=0 signal brought to one level."""
    parts, tables, levels = [], [], []
    for run in runs:
        table = run.gradients()
        kinds = table.unweighted.astype(int)
        for kind, shell in enumerate(table.shells(), start=2):
            kinds[shell] = kind
        values = np.stack(list(filled_volumes(run.image, kinds=kinds.tolist())), axis=3)
        if table.unweighted.any():
            b0 = values[..., table.unweighted].mean(axis=3)
            levels.append(b0[b0 > b0.mean()].mean())
            values *= levels[0] / levels[-1]
        parts.append(values)
        tables.append(table)
    gradients = Gradients.join(tables)
    keep = gradients.tensor_volumes(max_b)
    affine = open_scan(runs[-1].image, ndim=4)[1]
    return new_image(np.concatenate(parts, axis=3)[..., keep], affine), gradients.take(keep)
