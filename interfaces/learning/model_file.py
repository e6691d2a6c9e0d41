"""The model file: a NumPy archive of arrays and one JSON document. It holds no code."""

import dataclasses
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from neurosieve.interfaces.files import replacing, require_format
from neurosieve.methods.errors import InputError
from neurosieve.methods.features import VoxelLayout
from neurosieve.methods.learning.core.base import Learner
from neurosieve.methods.validation.adjustment import Adjustment
from neurosieve.methods.validation.combat import ComBat
from neurosieve.methods.validation.models import named_estimator
from neurosieve.methods.validation.procedure import Branch, Preparation, Procedure
from neurosieve.methods.validation.screening import Selection
from neurosieve.methods.validation.tangent import Tangent
from neurosieve.methods.validation.trained import Schema, TrainedModel
from neurosieve.methods.validation.trial import Arrays

FORMAT_VERSION = 2
MODEL_FILE = "model.npz"
_PARTS = (Schema, VoxelLayout, Procedure, Branch, Preparation)
_STEPS = (Tangent, Selection, Adjustment, ComBat)
_TYPES = {kind.__name__: kind for kind in (*_PARTS, *_STEPS)}
_DAMAGE = (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile, zlib.error)


def save_model(path: Path, model: TrainedModel) -> Path:
    arrays: Arrays = {}
    document = {"format_version": FORMAT_VERSION, "model": _stored(vars(model), arrays)}
    arrays["document"] = np.frombuffer(json.dumps(document).encode(), np.uint8)
    with replacing(path) as partial:
        np.savez_compressed(partial, allow_pickle=False, **arrays)
    return path


def load_model(path: Path | str) -> TrainedModel:
    """`path` is a model file, or the result folder that holds one."""
    path = Path(path)
    path = path / MODEL_FILE if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"There is no model at {path}.")
    try:
        with np.load(path, allow_pickle=False) as archive:
            document = json.loads(archive["document"].tobytes())
            require_format(document["format_version"], FORMAT_VERSION, path)
            return TrainedModel(**_restored(document["model"], dict(archive)))
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{path.name} is not a neurosieve model, or is damaged.") from error


def _stored(value: Any, arrays: Arrays) -> Any:
    """Every JSON object says what it stands for, so users' keys cannot be mistaken for ours."""

    def items(mapping: dict[Any, Any]) -> list[Any]:
        return [[key, _stored(item, arrays)] for key, item in mapping.items()]

    if isinstance(value, np.ndarray):
        arrays[name := f"array{len(arrays)}"] = value
        return {"array": name}
    if isinstance(value, Learner):
        return {"estimator": type(value).__name__, "items": items(vars(value))}
    if dataclasses.is_dataclass(value):
        return {"type": type(value).__name__, "items": items(vars(value))}
    if isinstance(value, dict):
        return {"items": items(value)}
    if isinstance(value, list | tuple):
        return [_stored(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _restored(value: Any, arrays: Arrays) -> Any:
    if isinstance(value, list):
        return tuple(_restored(item, arrays) for item in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return arrays[value["array"]]
    items = {key: _restored(item, arrays) for key, item in value["items"]}
    if "estimator" in value:
        estimator = named_estimator(value["estimator"])()
        vars(estimator).update(items)
        return estimator
    return _TYPES[value["type"]](**items) if "type" in value else items
