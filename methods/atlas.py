"""Named regions in a standard space."""

import csv
import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import nibabel as nb
import numpy as np
from scipy import ndimage

from neurosieve.methods.errors import InputError
from neurosieve.methods.images import Array, Image, new_image, read_scan, voxels
from neurosieve.methods.settings import atlas_name_of


@dataclass(frozen=True)
class Atlas:
    """A 3D image of labels, or a 4D image of probabilities (0 to 1) whose labels count from 1."""

    name: str
    image: Image
    regions: dict[int, str]

    def labels_on(self, grid: Image) -> Array:
        """The nearest label at each voxel of another image; the likeliest, for probabilities."""
        labels = np.asarray(self.image.dataobj)
        if labels.ndim == 4:
            labels = np.where(labels.max(axis=3) > 0, labels.argmax(axis=3) + 1, 0)
        to_atlas = np.linalg.inv(self.image.affine) @ grid.affine
        return ndimage.affine_transform(
            labels.astype(np.int32), to_atlas, output_shape=grid.shape[:3], order=0
        )

    def centres(self) -> dict[str, list[float]]:
        """Each region's centre of mass, in mm."""
        labels = self.labels_on(self.image)
        inside = np.nonzero(labels > 0)
        present, region = np.unique(labels[inside], return_inverse=True)
        means = np.column_stack(
            [np.bincount(region, axis) / np.bincount(region) for axis in inside]
        )
        places = nb.affines.apply_affine(self.image.affine, means).round(1).tolist()
        return {self.regions[label]: mm for label, mm in zip(present, places, strict=True)}


def read_atlas(path: Path) -> Atlas:
    """Read a user's atlas, named by the .tsv, .csv, .txt or .json file beside it, if any."""
    try:
        probabilistic = cast(Image, nb.load(path)).shape[3:] not in ((), (1,))
    except (OSError, nb.filebasedimages.ImageFileError) as error:
        raise InputError(f"The atlas {path} cannot be read ({error}).") from error
    image = read_scan(path, ndim=4 if probabilistic else 3)
    values = voxels(image)
    if probabilistic:
        present = list(range(1, values.shape[3] + 1))
        # Such atlases come as fractions, percentages or bytes.
        values /= next((top for top in (1, 100, 255) if values.max() <= 1.01 * top), values.max())
        image = new_image(values, image.affine)
    else:
        if not np.allclose(values, np.rint(values), atol=1e-3):
            raise InputError(f"The atlas {path.name} holds fractions where labels should be.")
        image = new_image(np.rint(values).astype(np.int32), image.affine)
        present = [int(label) for label in np.unique(image.dataobj) if label > 0]
    stem = atlas_name_of(path)
    try:
        names = _names_beside(path.with_name(stem))
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"The names beside {path.name} cannot be read ({error}).") from error
    if probabilistic and sorted(names) == list(range(len(present))):
        names = {index + 1: name for index, name in names.items()}
    regions = {label: names.get(label, f"region{label}") for label in present}
    uses = Counter(regions.values())
    return Atlas(
        stem,
        image,
        {label: name if uses[name] == 1 else f"{name}_{label}" for label, name in regions.items()},
    )


def _names_beside(stem: Path) -> dict[int, str]:
    for suffix in (".tsv", ".csv", ".txt"):
        if (table := Path(f"{stem}{suffix}")).exists():
            return parse_region_names(table.read_text(encoding="utf-8-sig"))
    if (sidecar := Path(f"{stem}.json")).exists():
        content = json.loads(sidecar.read_bytes())
        labels = content.get("labels", [])
        if isinstance(labels, dict):
            return {int(label): name for label, name in labels.items()}
        return dict(zip(content.get("I", range(len(labels))), labels, strict=True))
    return {}


def parse_region_names(text: str) -> dict[int, str]:
    """Lines of `index<separator>name`; other lines, such as a header, are passed over."""
    names = {}
    for line in text.splitlines():
        # A name may hold the separators that the line does not start with.
        if found := re.match(r'\s*"?(\d+)"?(?: *([\t,;]) *| +)(\S.*)', line):
            index, separator, rest = found.groups()
            if separator:
                name = next(csv.reader([rest], delimiter=separator))[0]
            else:
                # Numbers at the end are codes or colours.
                name = re.sub(r"(\s+\d{3,}|(\s+\d+){3,})\s*$", "", rest)
            names[int(index)] = name.strip()
    return names
