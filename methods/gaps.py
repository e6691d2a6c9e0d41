"""Reading a series whose voxels are NaN in some volumes."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import compress, repeat
from pathlib import Path

import numpy as np

from neurosieve.methods.errors import InputError
from neurosieve.methods.images import Array, read_volumes


def filled_volumes(path: Path, first: int = 0, kinds: Sequence[int] = ()) -> Iterator[Array]:
    """A NaN voxel takes its mean over the other volumes of the same kind, or else 0.

    A 0 among a voxel's true values would be a spike, far larger than any signal. `kinds` has an
    entry for each volume from `first`; by default all are alike. A blank volume is refused.
    """

    @cache
    def mean(kind: int) -> Array:
        total = count = np.zeros(())
        alike = (other == kind for other in kinds or repeat(0))
        for volume in compress(read_volumes(path, first, np.nan), alike):
            total, count = total + np.nan_to_num(volume), count + np.isfinite(volume)
        return total / np.maximum(count, 1)

    for index, volume in enumerate(read_volumes(path, first, np.nan)):
        if not np.fmin.reduce(volume, axis=None) < np.fmax.reduce(volume, axis=None):
            raise InputError(f"Volume {first + index + 1} of {path.name} is blank.")
        if (gaps := np.isnan(volume)).any():
            volume[gaps] = mean(kinds[index] if kinds else 0)[gaps]
        yield volume
