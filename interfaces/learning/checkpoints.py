"""Finished pieces of a cross-validation on disk, under a digest of all that they depend on."""

import hashlib
import zipfile
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np

from neurosieve.interfaces.files import replacing
from neurosieve.methods import stats, validation
from neurosieve.methods.images import Array
from neurosieve.methods.learning import core
from neurosieve.methods.validation.trial import Arrays, Trial

# These say how many pieces there are, or how they are summed up, but change no piece.
_NOT_IN_A_PIECE = {"permutations", "statistic", "compare", "as_published", "published_shuffles"}


class Checkpoints:
    def __init__(self, root: Path, trials: Iterable[Trial]) -> None:
        digest = hashlib.sha256(_code())
        samples = {}
        for trial in trials:
            settings = trial.settings.model_dump_json(exclude=_NOT_IN_A_PIECE)
            digest.update(f"{trial.name}{settings}".encode())
            samples[id(trial.sample)] = trial
        for trial in samples.values():
            for array in _arrays(trial):
                digest.update(f"{array.dtype}{array.shape}".encode())
                for row in array if len(array.shape) > 1 else [array]:
                    digest.update(np.ascontiguousarray(row).data)
        self.folder = root / digest.hexdigest()[:24]

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}.npz"

    def __contains__(self, name: str) -> bool:
        # A power cut can leave a renamed file without its content.
        return zipfile.is_zipfile(self._path(name))

    def __getitem__(self, name: str) -> Arrays:
        with np.load(self._path(name)) as stored:
            return dict(stored)

    def __setitem__(self, name: str, arrays: Arrays) -> None:
        with replacing(self._path(name)) as partial:
            np.savez(partial, allow_pickle=False, **arrays)


def _arrays(trial: Trial) -> list[Array]:
    sample = trial.sample
    arrays = [sample.target, sample.people, sample.sites, sample.covariates]
    for features in sample.features:
        arrays += [features.values, np.frombuffer(features.kind.encode(), np.uint8)]
        if features.layout is not None:
            arrays += [features.layout.masks, features.layout.affine]
    return arrays


@cache
def _code() -> bytes:
    folders = [Path(package.__path__[0]) for package in (core, stats, validation)]
    sources = [path.read_bytes() for folder in folders for path in sorted(folder.glob("*.py"))]
    return b"\0".join([version("neurosieve").encode(), *sources])
