"""Feature sets on disk: a TSV table or a NumPy array, beside a JSON sidecar."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurosieve.interfaces.files import read_json, replacing, require_format, write_json
from neurosieve.interfaces.participants import ID_COLUMNS
from neurosieve.interfaces.tables import read_written_table, write_table
from neurosieve.methods.errors import InputError
from neurosieve.methods.features import FeatureSet, VoxelLayout
from neurosieve.methods.images import Array, load, new_image

FORMAT_VERSION = 1
_STRUCTURE_KEYS = ("FormatVersion", "Kind", "Names", "Channels", "Rows")


def save_features(features: FeatureSet, stem: Path) -> Path:
    """Write `stem.tsv` for a table and `stem.npy` otherwise; return that path."""
    sidecar: dict[str, Any] = {"FormatVersion": FORMAT_VERSION, "Kind": features.kind}
    sidecar |= features.provenance
    if features.kind == "table":
        ids = features.rows[[column for column in ID_COLUMNS if column in features.rows]]
        values = pd.DataFrame(features.values, columns=list(features.names), index=ids.index)
        path = write_table(Path(f"{stem}.tsv"), pd.concat([ids, values], axis=1))
    else:
        path = Path(f"{stem}.npy")
        if getattr(features.values, "filename", None) != path.absolute():
            with replacing(path) as partial:
                np.save(partial, features.values)
        sidecar["Names"] = features.names
    if features.layout is not None:
        sidecar["Channels"] = features.layout.channels
        save_masks(_mask_path(path), features.layout)
    sidecar["Rows"] = features.rows.to_dict("records")
    write_json(path.with_suffix(".json"), sidecar)
    return path


def load_features(path: Path | str) -> FeatureSet:
    """Open what `save_features` wrote; arrays are memory-mapped."""
    path = Path(path)
    sidecar = read_json(path.with_suffix(".json"))
    require_format(sidecar.get("FormatVersion"), FORMAT_VERSION, path)
    rows = pd.DataFrame(sidecar["Rows"])
    if sidecar["Kind"] == "table":
        table = read_written_table(path, ID_COLUMNS)
        ids, table = table.iloc[:, 0], table.drop(columns=list(ID_COLUMNS), errors="ignore")
        if list(ids) != list(rows["participant_id"]) or table.select_dtypes(exclude="number").size:
            raise InputError(
                f"{path.name} was edited: its rows are no longer those of its sidecar."
            )
        return FeatureSet(
            table.to_numpy(float), rows, tuple(table.columns), provenance=provenance_of(sidecar)
        )
    layout = None
    if sidecar["Kind"] == "voxels":
        layout = load_masks(_mask_path(path), sidecar["Channels"])
    return FeatureSet(
        np.load(path, mmap_mode="r"),
        rows,
        tuple(sidecar["Names"]),
        sidecar["Kind"],
        layout,
        provenance_of(sidecar),
    )


def provenance_of(sidecar: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in sidecar.items() if key not in _STRUCTURE_KEYS}


def save_masks(path: Path, layout: VoxelLayout) -> Path:
    with replacing(path) as partial:
        new_image(np.moveaxis(layout.masks, 0, -1), layout.affine).to_filename(partial)
    return path


def load_masks(path: Path | str, channels: Sequence[str]) -> VoxelLayout:
    masks = load(path)
    channels_first = np.ascontiguousarray(np.moveaxis(np.asarray(masks.dataobj) > 0, -1, 0))
    return VoxelLayout(channels_first, masks.affine, tuple(channels))


def _mask_path(path: Path) -> Path:
    return path.with_name(f"{path.stem}_mask.nii.gz")


def write_session_features(path: Path, names: Sequence[str], values: Array) -> Path:
    """One session's features, a row each."""
    return write_table(path, pd.DataFrame({"feature": names, "value": np.asarray(values, float)}))


def read_session_features(path: Path | str) -> pd.Series:
    table = read_written_table(path, text=["feature"])
    return pd.Series(table["value"].to_numpy(float), index=table["feature"])
