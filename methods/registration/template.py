"""An unbiased template of a study's own subjects, for any channels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from joblib import Parallel, delayed

from neurosieve.methods.errors import InputError
from neurosieve.methods.images import (
    Array,
    Image,
    load,
    new_image,
    note_of,
    open_scan,
    read_scan,
    save,
    voxels,
)
from neurosieve.methods.registration.diffeomorphic import (
    MARGIN_MM,
    SMOOTHNESS,
    Pair,
    Schedule,
    register,
)
from neurosieve.methods.registration.grids import Grid, channels_of, image_of, stack
from neurosieve.methods.registration.smoothing import shrink
from neurosieve.methods.registration.transform import Fit, Transform, displace, invert_shift

FORMAT_VERSION = 1
_NOTE = {"study_template_version": FORMAT_VERSION}

# Voxel sizes here are multiples of the template's own.
ROUNDS: Sequence[Schedule] = (((4, 20),), ((4, 20), (2, 10)), ((4, 20), (2, 15), (1, 3)))
_FINAL: Schedule = ((4, 30), (2, 20), (1, 10))
_BACKGROUND = 0.05


@dataclass(frozen=True)
class StudyTemplate:
    """An image to which subjects are warped: the same way whether or not they helped to make it."""

    image: Image

    def register(self, image: Image, initial: Transform, mask: Image | None = None) -> Fit:
        """The map from the template to a subject, refined from `initial` within `mask`."""
        spacing = float(Grid.of(self.image).spacing.min())
        box = _box(channels_of(self.image), Grid.of(self.image))
        return register(
            Transform().resample(self.image, box),
            image,
            initial=initial,
            mask=None if mask is None else Transform().resample(mask, box),
            schedule=_in_mm(_FINAL, spacing),
        )

    def save(self, path: Path) -> None:
        save(new_image(voxels(self.image), self.image.affine), path, _NOTE)

    @classmethod
    def load(cls, path: Path | str) -> "StudyTemplate":
        path = Path(path)
        try:
            image, _ = open_scan(path, ndim=4)
        except InputError:
            image, _ = open_scan(path, ndim=3)
        if note_of(image) != _NOTE:
            raise InputError(f"{path.name} is not a study template that this version can read.")
        return cls(read_scan(path, image.ndim))


@dataclass(frozen=True)
class Gaps:
    """What the subjects' scans missed, on the template's grid."""

    of_subject: Callable[[int], Array]
    """1 where the subject with this index was not measured, and 0 elsewhere."""
    expected: Array
    """Channels to start from there. Each round moves them towards those who were measured."""


def build_template(
    images: Sequence[Path | Sequence[Path]],
    initial: Sequence[Transform | Path],
    grid: Grid | Image,
    work_dir: Path,
    *,
    nprocs: int = 1,
    rounds: Sequence[Schedule] = ROUNDS,
    gaps: Gaps | None = None,
) -> StudyTemplate:
    """Average the subjects, warp each to the average, and repeat (Avants et al. 2010).

    Each subject is one file, or a file for each channel, and `initial` maps the grid to it. After
    every round the average is moved so that the warps away from it cancel: it favours no subject,
    and stays in the space of `initial`. Subjects are read from disk one at a time, and summed in
    order, whatever `nprocs` is.
    """
    grid = Grid.of(grid)
    spacing = float(grid.spacing.min())

    def mean(of_subject: Callable[[int], Array]) -> Array:
        # The kernels release the interpreter's lock, so threads do.
        with Parallel(nprocs, prefer="threads", return_as="generator") as parallel:
            total = sum(parallel(map(delayed(of_subject), range(len(images)))), np.float32(0))
        return np.asarray(total / np.float32(len(images)))

    with TemporaryDirectory(dir=work_dir) as folder:

        def align(index: int) -> Array:
            start = initial[index]
            start = start if isinstance(start, Transform) else Transform.load(start)
            aligned = channels_of(start.resample(shrink(_read(images[index]), spacing / 1.5), grid))
            gap = np.zeros_like(aligned[0]) if gaps is None else gaps.of_subject(index)
            np.savez(Path(folder, str(index)), aligned=aligned.astype(np.float16), gap=gap > 0)
            return aligned if gaps is None else np.where(gap, gaps.expected, aligned)

        average = mean(align)
        box = _box(average, grid)

        def in_box(channels: Array) -> Array:
            return channels_of(Transform().resample(image_of(channels, grid), box))

        average = in_box(average)

        def warp(fixed: Array, schedule: Schedule, index: int) -> Array:
            """The subject's displacements, and then its warped channels."""
            with np.load(Path(folder, f"{index}.npz")) as stored:
                moving, gap = (
                    in_box(stored["aligned"].astype(np.float32)),
                    in_box(stored["gap"][None]),
                )
            moving += gap * (fixed - moving)
            pair = Pair(box, fixed, moving, 1 - gap)
            shift = pair.solve(_in_mm(schedule, spacing), *SMOOTHNESS["ssd"])
            return np.concatenate([shift, displace(moving, shift)])

        for schedule in rounds:
            drift, warped = np.split(mean(partial(warp, average, schedule)), [3])
            average = displace(warped, invert_shift(drift))
    return StudyTemplate(Transform().resample(image_of(average, box, _read(images[0]).ndim), grid))


def _read(files: Path | Sequence[Path]) -> Image:
    return load(files) if isinstance(files, str | Path) else stack([load(file) for file in files])


def _box(channels: Array, grid: Grid) -> Grid:
    total = channels.sum(axis=0)
    return grid.around(total > _BACKGROUND * total.max(), MARGIN_MM)


def _in_mm(schedule: Schedule, spacing: float) -> Schedule:
    return [(factor * spacing, steps) for factor, steps in schedule]
