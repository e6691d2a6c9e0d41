"""Random forests (Breiman 2001) of fully grown trees, held in flat arrays."""

from typing import NamedTuple

import numpy as np

from neurosieve.methods.errors import InputError
from neurosieve.methods.learning.core.compiler import in_place_kernel, kernel
from neurosieve.methods.learning.core.forest_splits import (
    HEAVIEST,
    LANES,
    LARGEST,
    Room,
    best_split,
    pack_targets,
    rank_columns,
)

LEAF = -1


class Trees(NamedTuple):
    """Each array is trees by nodes, the root first."""

    feature: np.ndarray
    """The column that a node splits on, or `LEAF`."""
    value: np.ndarray
    """The threshold, up to which subjects go left; a leaf's prediction."""
    left: np.ndarray
    """The left child. The right one follows it."""


class Grower:
    """Ranks the training rows once, and then grows forests on any of the columns.

    For each tree, every pool of rows is cut at random to the smallest's size, and bootstrapped.
    Equal draws from the whole pools would leave the larger with more distinct rows, and leaves.
    """

    def __init__(self, X: np.ndarray, y: np.ndarray, pools: list[np.ndarray], n_trees: int) -> None:
        if len(y) > LARGEST:
            raise InputError(f"A forest takes at most {LARGEST:,} rows, not {len(y):,}.")
        self.X, self.y, self.pools = X, y, pools
        self.ranks = rank_columns(X, np.concatenate(pools))
        self.draws = min(map(len, pools))
        self.room = Room.of(self.draws * len(pools))
        shape = n_trees, 2 * self.draws * len(pools)
        self.trees = Trees(
            np.full(shape, LEAF, np.int32), np.zeros(shape), np.zeros(shape, np.int32)
        )

    def grow(self, columns: np.ndarray, n_tried: int, rng: np.random.Generator) -> np.ndarray:
        """Replace `trees`, and return every column's share of the fall in impurity."""
        n_trees = len(self.trees.value)
        samples = np.hstack([self._bootstrap(pool, n_trees, rng) for pool in self.pools])
        seed = rng.integers(2**63, size=1, dtype=np.uint64)
        data = self.X, self.y, self.ranks, self.room
        importances = _grow(*data, samples, columns.copy(), n_tried, seed, self.trees)
        return importances / (importances.sum() or 1.0)

    def trimmed(self) -> Trees:
        """`trees`, without the room that no tree needed."""
        nodes = self.trees.left.max() + 2
        return Trees(*(field[:, :nodes].copy() for field in self.trees))

    def _bootstrap(self, pool: np.ndarray, n_trees: int, rng: np.random.Generator) -> np.ndarray:
        drawn = rng.integers(self.draws, size=(n_trees, self.draws))
        if len(pool) == self.draws:
            return pool[drawn]
        return np.take_along_axis(rng.permuted(np.tile(pool, (n_trees, 1)), axis=1), drawn, axis=1)


@in_place_kernel
def _random_below(state: np.ndarray, bound: int) -> int:
    """Knuth's 64-bit congruential generator, of which only the high bits are used."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return int(np.int64(state[0] >> np.uint64(32))) * bound >> 32


@in_place_kernel
def _choose_split(
    ranks: np.ndarray,
    rows: np.ndarray,
    packed: np.ndarray,
    columns: np.ndarray,
    n_tried: int,
    state: np.ndarray,
    room: Room,
) -> tuple[int, int]:
    """The best of `n_tried` random columns, and of further ones while all are constant."""
    best, feature, last_rank, drawn = 0, LEAF, 0, 0
    while drawn < n_tried or (feature == LEAF and drawn < len(columns)):
        stop = max(min(drawn + LANES, n_tried), drawn + 1)
        for k in range(drawn, stop):
            other = k + _random_below(state, len(columns) - k)
            columns[k], columns[other] = columns[other], columns[k]
        merit, candidate, rank = best_split(ranks, rows, packed, columns[drawn:stop], room)
        if merit > best:
            best, feature, last_rank = merit, candidate, rank
        drawn = stop
    return feature, last_rank


@in_place_kernel
def _partition(
    X: np.ndarray, ranks: np.ndarray, rows: np.ndarray, feature: int, last_rank: int
) -> tuple[int, float]:
    """Put the left child's rows first. Returns their number, and the threshold."""
    # Ranks with the row in their low bits find the two neighbours without a walk through X.
    count, below, above = 0, 0, 1 << 32
    for i in range(len(rows)):
        row = rows[i]
        goes_left, tagged = (
            ranks[feature, row] <= last_rank,
            np.int64(ranks[feature, row] << 16 | row),
        )
        below = max(below, tagged * goes_left)
        above = min(above, tagged + (goes_left << 32))
        rows[i], rows[count] = rows[count], row
        count += goes_left
    lower, upper = X[below & LARGEST, feature], X[above & LARGEST, feature]
    middle = lower / 2 + upper / 2
    return count, middle if middle < upper else lower


@kernel
def _tally(sample: np.ndarray, weights: np.ndarray, distinct: np.ndarray) -> int:
    """Weigh each row by its draws, and list the rows drawn. Returns their number."""
    weights[:] = 0
    count = 0
    for row in sample:
        distinct[count] = row
        count += weights[row] == 0
        weights[row] = min(weights[row] + 1, HEAVIEST)
    return count


@kernel
def _grow(
    X: np.ndarray,
    y: np.ndarray,
    ranks: np.ndarray,
    room: Room,
    samples: np.ndarray,
    columns: np.ndarray,
    n_tried: int,
    state: np.ndarray,
    trees: Trees,
) -> np.ndarray:
    """Fill `trees`, one for each sample, and return the columns' importances."""
    feature, value, left = trees
    weights, importances = np.empty(len(y), np.int64), np.zeros(len(ranks))
    distinct, packed = np.empty(len(y) + 1, np.uint32), np.empty(len(y), np.uint32)
    spans = np.empty((value.shape[1], 2), np.int64)
    means, sizes, gains = np.empty(len(spans)), np.empty(len(spans)), np.empty(len(spans))
    for tree in range(len(samples)):
        spans[0, 0], spans[0, 1] = 0, _tally(samples[tree], weights, distinct)
        node, nodes = -1, 1
        while node + 1 < nodes:
            node += 1
            start, stop = spans[node, 0], spans[node, 1]
            rows = distinct[start:stop]
            means[node], sizes[node], mixed = pack_targets(y, weights, rows, packed)
            feature[tree, node], value[tree, node] = LEAF, means[node]
            if not mixed:
                continue
            column, last_rank = _choose_split(ranks, rows, packed, columns, n_tried, state, room)
            if column == LEAF:
                continue
            count, value[tree, node] = _partition(X, ranks, rows, column, last_rank)
            feature[tree, node], left[tree, node] = column, nodes
            spans[nodes, 0], spans[nodes, 1] = start, start + count
            spans[nodes + 1, 0], spans[nodes + 1, 1] = start + count, stop
            nodes += 2
        total = 0.0
        for node in range(nodes):
            if feature[tree, node] != LEAF:
                child = left[tree, node]
                balance = sizes[child] * sizes[child + 1] / sizes[node]
                gains[node] = balance * (means[child] - means[child + 1]) ** 2
                total += gains[node]
        for node in range(nodes):
            if feature[tree, node] != LEAF and total > 0:
                importances[feature[tree, node]] += gains[node] / total
    return importances


@kernel
def vote(trees: Trees, X: np.ndarray) -> np.ndarray:
    """The mean of the trees' predictions for each row."""
    feature, value, left = trees
    totals = np.empty(len(X))
    for row in range(len(X)):
        total = 0.0
        for tree in range(len(feature)):
            node = 0
            while feature[tree, node] != LEAF:
                node = left[tree, node] + (X[row, feature[tree, node]] > value[tree, node])
            total += value[tree, node]
        totals[row] = total / len(feature)
    return totals
