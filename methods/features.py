"""The feature set: where imaging meets learning."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, cast

import numpy as np
import pandas as pd

from neurosieve.methods.images import Array, Image, new_image


@dataclass(frozen=True)
class VoxelLayout:
    """Where columns lie in space: each channel's mask in turn, its voxels in C order."""

    masks: Array
    """Boolean, channels x X x Y x Z."""
    affine: Array
    channels: tuple[str, ...]
    """For example ("GM", "WM")."""

    def columns(self, channel: int) -> slice:
        ends = np.cumsum([0, *(np.count_nonzero(mask) for mask in self.masks)])
        return slice(int(ends[channel]), int(ends[channel + 1]))

    def image(self, values: Array, channel: int) -> Image:
        """Draw one channel of a value per column."""
        volume = np.zeros(self.masks.shape[1:], dtype=np.float32)
        volume[self.masks[channel]] = values[self.columns(channel)]
        return new_image(volume, self.affine)


@dataclass(frozen=True, eq=False)
class RowView:
    """Some rows of a memory-mapped array. Indexing it reads only what is asked for."""

    source: Array
    rows: Array

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.source.shape[1]

    @property
    def dtype(self) -> np.dtype:
        return self.source.dtype

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Array]:
        return (self.source[row] for row in self.rows)

    def __getitem__(self, key: Any) -> Array:
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        if isinstance(rows, slice) and np.ndim(columns):
            return self.source[self.rows[rows, None], columns]
        return self.source[self.rows[rows], columns]

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype)


@dataclass(frozen=True)
class FeatureSet:
    """Rows are scans of people; columns are named features or voxels.

    A `covariance` set holds each row's region-by-region matrix, flattened, and `names` then names
    the regions.
    """

    values: Array
    """Rows x columns, NaN where missing; memory-mapped when large, or a `RowView` of that."""
    rows: pd.DataFrame
    """`participant_id`, then `session_id`, `site` and covariates where there are any."""
    names: tuple[str, ...] = ()
    kind: Literal["table", "voxels", "covariance"] = "table"
    layout: VoxelLayout | None = None
    provenance: dict[str, Any] = field(default_factory=dict)
    """`Engine`, `Atlas` and `Units`: a model refuses features whose engine or atlas differs."""

    def __post_init__(self) -> None:
        if self.kind == "voxels":
            columns = -1 if self.layout is None else np.count_nonzero(self.layout.masks)
        else:
            columns = len(self.names) ** (2 if self.kind == "covariance" else 1)
        if self.values.shape != (len(self.rows), columns):
            raise ValueError(
                f"{len(self.rows)} rows and {columns} columns describe values of shape"
                f" {self.values.shape}."
            )

    def take(self, rows: Sequence[int] | Array) -> "FeatureSet":
        """These rows, in this order. Memory-mapped voxels stay on disk."""
        if np.array_equal(rows, np.arange(len(self.rows))):
            return self
        index = np.asarray(rows, dtype=int)
        if isinstance(self.values, RowView):
            values = cast(Array, RowView(self.values.source, self.values.rows[index]))
        elif isinstance(self.values, np.memmap) and self.kind == "voxels":
            values = cast(Array, RowView(np.asarray(self.values), index))
        else:
            values = self.values[index]
        return replace(self, values=values, rows=self.rows.iloc[index].reset_index(drop=True))
