"""Reading scans under one set of rules, and writing images."""

import json
import math
import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import nibabel as nb
import numpy as np
from nibabel.arrayproxy import ArrayProxy
from nibabel.filebasedimages import ImageFileError
from nibabel.nifti1 import Nifti1Extension
from nibabel.openers import ImageOpener
from nibabel.spatialimages import HeaderDataError
from numpy.typing import NDArray

from neurosieve.methods.errors import InputError

Array = NDArray[Any]
Image = nb.Nifti1Image

MAX_VOLUME_VOXELS = 640**3
MAX_SERIES_VOXELS = 4_000_000_000
_MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}
# Warps come out a fifth smaller than at nibabel's level 1. Level 6 takes three times as long.
_GZIP_LEVEL = 4
_READ_ERRORS = (OSError, EOFError, ValueError, zlib.error, ImageFileError, HeaderDataError)


def open_scan(path: Path, ndim: int) -> tuple[Image, Array]:
    """Check a scan's header without reading its voxels; return it and its affine in mm."""
    if path.is_symlink() and not path.exists():
        raise InputError(f"{path.name} is a link to a missing file; fetch it (`datalad get`).")
    try:
        if path.stat().st_size == 0:
            raise InputError(f"{path.name} is empty.")
        image = nb.load(path)
    except InputError:
        raise
    except _READ_ERRORS as error:
        raise InputError(f"{path.name} is not a readable NIfTI image ({error}).") from error
    if not isinstance(image, Image):
        raise InputError(f"{path.name} is not a NIfTI image.")
    shape = image.shape
    size = " x ".join(map(str, shape))
    if len(shape) < ndim or min(shape[:ndim]) < 2 or any(n != 1 for n in shape[ndim:]):
        raise InputError(f"{path.name} should be {ndim}D, but is {size}.")
    voxels = np.array(shape, dtype=float)
    if voxels[:3].prod() > MAX_VOLUME_VOXELS or voxels.prod() > MAX_SERIES_VOXELS:
        raise InputError(
            f"{path.name} is {size}, past the limit of {MAX_VOLUME_VOXELS:,} voxels a volume"
            f" or {MAX_SERIES_VOXELS:,} a series."
        )
    return image, _world_affine(image, path.name)


def _world_affine(image: Image, name: str) -> Array:
    """The sform if it is set, else the qform, unless the two leave left and right in doubt."""
    forms = [
        affine
        for affine, code in (image.header.get_sform(True), image.header.get_qform(True))
        if code and np.isfinite(affine).all() and abs(np.linalg.det(affine)) > 1e-15
    ]
    if not forms:
        raise InputError(f"{name} has neither an sform nor a qform, so left and right are unknown.")
    if len({np.sign(np.linalg.det(affine)) for affine in forms}) > 1:
        raise InputError(
            f"{name} has an sform and a qform that mirror each other, so left and right are"
            " unknown. Set the wrong one's code to 0."
        )
    scale = _MM_PER_UNIT.get(image.header.get_xyzt_units()[0], 1.0)
    return np.diag([scale, scale, scale, 1.0]) @ forms[0]


def require_complete(image: Image, path: Path) -> None:
    """Refuse a truncated file that `open_scan` opened, in the usual case without unpacking it."""
    stored = cast(ArrayProxy, image.dataobj)
    size = stored.offset + stored.dtype.itemsize * math.prod(stored.shape)
    with path.open("rb") as file:
        file.seek(-4, os.SEEK_END)
        # A gzip file ends with the size of its content.
        if int.from_bytes(file.read(), "little") == size % 2**32:
            return
    with _reading(path):
        stored[(-1,) * stored.ndim]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (*_READ_ERRORS, TypeError) as error:
        raise InputError(f"{path.name} is truncated or damaged ({error}).") from error


def read_scan(path: Path, ndim: int = 3) -> Image:
    """Read a user's scan: float32 on its own grid, a checked affine, and 0 for NaN voxels."""
    image, affine = open_scan(path, ndim)
    with _reading(path):
        values = np.asarray(image.dataobj, dtype=np.float32).reshape(image.shape[:ndim], order="F")
    np.nan_to_num(values, copy=False, nan=0.0, posinf=0.0, neginf=0.0)
    if values.min() == values.max():
        raise InputError(f"{path.name} holds no image: every voxel has the same value.")
    return new_image(values, affine)


def read_volumes(path: Path, first: int = 0, missing: float = 0.0) -> Iterator[Array]:
    """A series' float32 volumes, one at a time, with `missing` for NaN and infinite voxels."""
    image = cast(Image, nb.load(path, mmap=False, keep_file_open=True))
    for index in range(first, image.shape[3]):
        with _reading(path):
            values = np.array(image.dataobj[:, :, :, index], dtype=np.float32)
        values[~np.isfinite(values)] = missing
        yield values.reshape(image.shape[:3], order="F")


def load(path: Path | str) -> Image:
    """Open an image that neurosieve wrote."""
    return Image.from_filename(path)


def save(image: Image, path: Path, note: Mapping[str, Any] | None = None) -> None:
    """Write an image, with a JSON note in its header that other programs pass over."""
    if note is not None:
        image.header.extensions.append(Nifti1Extension("comment", json.dumps(note).encode()))
    options = {"compresslevel": _GZIP_LEVEL} if Path(path).suffix == ".gz" else {}
    with ImageOpener(str(path), "wb", **options) as file:
        image.to_stream(file.fobj)


def note_of(image: Image) -> dict[str, Any]:
    """What `save` noted; empty for any other image."""
    try:
        return dict(image.header.extensions[0].json())
    except (IndexError, TypeError, ValueError):
        return {}


def rounded(values: Array, step: float) -> Array:
    """Whole multiples of a power of two, whose other bits are zero and so compress."""
    # Adding 0 turns -0 into 0.
    return np.rint(values / step) * step + 0


def voxels(image: Image) -> Array:
    """An image's values as float32, without a second copy cached on the image."""
    return np.asarray(image.dataobj, dtype=np.float32)


def new_image(values: Array, affine: Array, tr: float | None = None) -> Image:
    """An image whose qform and sform agree, in mm and seconds."""
    image = Image(values.astype(np.uint8) if values.dtype == bool else values, affine)
    image.set_qform(affine, code=1)
    image.set_sform(affine, code=1)
    image.header.set_xyzt_units("mm", "sec")
    if tr is not None:
        image.header.set_zooms((*image.header.get_zooms()[:3], tr))
    return image


def voxel_ml(image: Image) -> float:
    """The volume of one voxel, in millilitres."""
    return float(abs(np.linalg.det(image.affine[:3, :3]))) / 1000
