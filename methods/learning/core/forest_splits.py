"""The best split of a tree's node, found for sixteen features at once.

A key packs a subject's rank on a feature above its weight and target, so sorting keys sorts all.
A sorting network has no branch that depends on the data, which lets each feature take one lane
of a vector. Gini impurity is the variance of a binary target, so classes need no code of their own.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from neurosieve.methods.learning.core.compiler import in_place_kernel

LANES = 16
LARGEST = 0xFFFF
"""The largest rank. The other half of a key is four bits of weight and twelve of target."""
HEAVIEST, TARGET_BITS = 0xF, 0xFFF
TOP_TARGET = 2048
"""A power of two, so that equally good splits of two classes tie exactly in single precision."""


def rank_columns(X: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Features by subjects; equal values share a rank."""
    ranks = np.zeros(X.shape[::-1], np.uint16)
    values = np.ascontiguousarray(X[train].T)
    order = np.argsort(values, axis=1)
    ordered = np.take_along_axis(values, order, axis=1)
    dense = np.ones(values.shape, np.uint16)
    np.greater(ordered[:, 1:], ordered[:, :-1], out=dense[:, 1:])
    np.put_along_axis(ranks, train[order], dense.cumsum(axis=1, dtype=np.uint16), axis=1)
    return ranks


class Room(NamedTuple):
    """Scratch for one node: rows of `LANES` entries, each row on a cache line of its own."""

    lanes: np.ndarray
    sizes: np.ndarray
    """Running sums of the weights, after a first row of zeros."""
    sums: np.ndarray
    """Likewise of the weighted targets."""
    merits: np.ndarray

    @classmethod
    def of(cls, rows: int) -> "Room":
        memory = np.zeros((4 * rows + 5) * LANES, np.int32)
        aligned = memory[-memory.ctypes.data % 64 // 4 :]
        lanes, *others = aligned[: 4 * (rows + 1) * LANES].reshape(4, -1)
        return cls(lanes.view(np.uint32), *others)


@intrinsic
def _order_rows_in_llvm(
    typing_context: Any, lanes: Any, first: Any, second: Any
) -> tuple[Any, Callable]:
    """Leave each lane's lesser key in the first row. Numba has no vector type; LLVM has."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        data = context.make_array(lanes)(context, builder, arguments[0]).data
        rows = builder.bitcast(data, ir.VectorType(ir.IntType(32), LANES).as_pointer())
        upper, lower = (builder.gep(rows, [row]) for row in arguments[1:])
        a, b = builder.load(upper, align=4), builder.load(lower, align=4)
        in_order = builder.icmp_unsigned("<", a, b)
        builder.store(builder.select(in_order, a, b), upper, align=4)
        builder.store(builder.select(in_order, b, a), lower, align=4)

    return types.void(lanes, types.intp, types.intp), generate


_order_rows: Callable[..., None] = _order_rows_in_llvm


@in_place_kernel
def sort_lanes(lanes: np.ndarray, size: int) -> None:
    """Batcher's merge exchange (Knuth's algorithm 5.2.2M) on the first `size` rows."""
    top = 1
    while 2 * top < size:
        top *= 2
    bit = top
    while bit:
        reach, offset, distance = top, 0, bit
        while True:
            row, pair = offset, 0
            while row + distance < size:
                _order_rows(lanes, row, row + distance)
                # Rows come in runs of `bit`, with gaps as long.
                pair += 1
                row = offset + pair + (pair & -bit)
            if reach == bit:
                break
            reach, offset, distance = reach // 2, bit, reach - bit
        bit //= 2


@in_place_kernel
def pack_targets(
    y: np.ndarray, weights: np.ndarray, rows: np.ndarray, packed: np.ndarray
) -> tuple[float, int, bool]:
    """Fill the keys' lower halves. Returns the mean target, the weight, and whether targets differ.

    Only the choice of a split sees the targets so rounded, and the scale is the node's own.
    """
    lowest = highest = y[rows[0]]
    total, size = 0.0, 0
    for i in range(len(rows)):
        target, weight = y[rows[i]], weights[rows[i]]
        lowest = target if target < lowest else lowest
        highest = target if target > highest else highest
        total += weight * target
        size += weight
    if highest > lowest:
        scale = TOP_TARGET / (highest - lowest)
        for i in range(len(rows)):
            rounded = int((y[rows[i]] - lowest) * scale + 0.5)
            packed[i] = weights[rows[i]] << 12 | rounded & TARGET_BITS
    return total / size, size, highest > lowest


@in_place_kernel
def best_split(
    ranks: np.ndarray, rows: np.ndarray, packed: np.ndarray, features: np.ndarray, room: Room
) -> tuple[int, int, int]:
    """Among at most `LANES` features: a merit (0 if none splits), the feature, its last left rank.

    Of equal splits the last feature wins, so a shuffled `features` favours no column.
    """
    lanes, sizes, sums, merits = room
    for lane in range(len(features)):
        column = ranks[features[lane]]
        for i in range(len(rows)):
            lanes[i * LANES + lane] = column[rows[i]] << 16 | packed[i]
    sort_lanes(lanes, len(rows))
    last = (len(rows) - 1) * LANES
    for t in range(last + LANES):
        sizes[t + LANES] = sizes[t] + (lanes[t] >> 12 & HEAVIEST)
    for t in range(last + LANES):
        sums[t + LANES] = sums[t] + (lanes[t] >> 12 & HEAVIEST) * (lanes[t] & TARGET_BITS)
    size, total = np.float32(sizes[last + LANES]), np.float32(sums[last + LANES])
    best, used = np.int32(0), np.int32(len(features))
    for t in range(last):
        left, slot = np.float32(sizes[t + LANES]), np.int32(np.int32(t) & 15)
        excess = np.float32(sums[t + LANES]) * size - total * left
        gain = np.float32(1) + excess * excess / (left * (size - left))
        # Positive floats order as their bits do, so one integer maximum also carries the lane.
        tagged = np.float32(gain).view(np.int32) & -LANES | slot
        splits = (np.uint32(lanes[t] ^ lanes[t + LANES]) > np.uint32(LARGEST)) & (slot < used)
        merits[t] = merit = np.int32(tagged if splits else 0)
        best = max(best, merit)
    place = int(best) & 15
    while merits[place] != best and place < last:
        place += LANES
    return int(best) >> 4, features[best & 15], lanes[place] >> 16
