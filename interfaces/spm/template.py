"""A DARTEL template as one file: its six rounds, and its affine to MNI."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from neurosieve.interfaces.files import require_format
from neurosieve.methods.errors import InputError
from neurosieve.methods.images import (
    Array,
    Image,
    new_image,
    note_of,
    open_scan,
    rounded,
    save,
    voxels,
)

FORMAT_VERSION = 1
_VERSION_KEY = "dartel_template_version"
# Probabilities in whole multiples of this make the file a quarter of the size.
_STEP = 2.0**-14


@dataclass(frozen=True)
class DartelTemplate:
    image: Image
    """X x Y x Z x 12: grey matter and white matter of the first round, then of the next."""
    to_mni: Array
    """From the template's voxels, counted from 1, to MNI millimetres, as SPM keeps it."""

    @classmethod
    def of(cls, rounds: list[Image], to_mni: Array) -> "DartelTemplate":
        values = np.concatenate([voxels(image) for image in rounds], axis=3)
        if not (np.isfinite(values).all() and values[..., -1].any() and np.isfinite(to_mni).all()):
            raise InputError("SPM's DARTEL left a template that is empty or not numbers.")
        return cls(new_image(rounded(values, _STEP), rounds[0].affine), to_mni)

    @property
    def rounds(self) -> list[Image]:
        pairs = np.split(voxels(self.image), self.image.shape[3] // 2, axis=3)
        return [new_image(pair, self.image.affine) for pair in pairs]

    def save(self, path: Path) -> None:
        note = {_VERSION_KEY: FORMAT_VERSION, "to_mni": self.to_mni.tolist()}
        save(new_image(voxels(self.image), self.image.affine), path, note)

    @classmethod
    def load(cls, path: Path) -> "DartelTemplate":
        image, _ = open_scan(path, ndim=4)
        if _VERSION_KEY not in (note := note_of(image)):
            raise InputError(f"{path.name} is not a template that the SPM engine built.")
        require_format(note[_VERSION_KEY], FORMAT_VERSION, path)
        return cls(image, np.array(note["to_mni"]))
