import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import recall_score
from sklearn.tree import DecisionTreeRegressor

from neurosieve.methods.errors import InputError
from neurosieve.methods.learning import Forest, ForestRegressor, ForestRFE, ForestRFERegressor
from neurosieve.methods.learning.core.forest_splits import (
    LANES,
    Room,
    best_split,
    pack_targets,
    rank_columns,
    sort_lanes,
)


def test_every_lane_is_sorted_at_every_size():
    rng = np.random.default_rng(0)
    for size in [*range(1, 70), 169, 1025]:
        keys = rng.integers(2**32, size=(size, LANES), dtype=np.uint32)
        lanes = keys.flatten()
        sort_lanes(lanes, size)
        np.testing.assert_array_equal(lanes.reshape(keys.shape), np.sort(keys, axis=0))


@pytest.mark.parametrize("classes", [True, False])
def test_the_best_split_is_as_good_as_scikit_learns(awkward, classes):
    for seed in range(5):
        X, y = awkward(seed)
        rng = np.random.default_rng(seed)
        X, y = X[:, :LANES], y + (0.0 if classes else rng.normal(size=len(y)))
        drawn = rng.integers(len(y), size=50)
        rows, packed = np.unique(drawn).astype(np.uint32), np.empty(50, np.uint32)
        pack_targets(y, np.bincount(drawn), rows, packed)
        ranks, room = rank_columns(X, np.arange(len(y))), Room.of(50)
        _, feature, last_rank = best_split(ranks, rows, packed, np.arange(X.shape[1]), room)
        left = ranks[feature, drawn] <= last_rank
        ours = sum(y[drawn][side].var() * side.sum() for side in (left, ~left))
        stump = DecisionTreeRegressor(max_depth=1).fit(X[drawn], y[drawn])
        assert ours == pytest.approx(np.sum((stump.predict(X[drawn]) - y[drawn]) ** 2), 1e-4)


def test_votes_and_importances_are_distributed_as_scikit_learns(planted):
    X, y = planted(p=20, effect=1, share=0.4)
    X[:, 5], X[:, 6], X[:, 7] = 1, X[:, 0], X[:, 7] > 0
    new, _ = planted(n=200, p=20, seed=1)
    ours = Forest(4000, balanced=False).fit(X, y)
    theirs = RandomForestClassifier(600, random_state=0).fit(X, y)
    assert ours.feature_importances_ == pytest.approx(theirs.feature_importances_, abs=0.015)
    difference = (ours.decision_function(new) + 1) / 2 - theirs.predict_proba(new)[:, 1]
    # Sampling alone gives a root mean square of 0.02.
    assert np.sqrt(np.mean(difference**2)) < 0.03


def test_regression_is_distributed_as_scikit_learns(planted):
    (X, _), (new, _) = planted(p=20), planted(p=20, seed=1)
    y = 100 + X[:, 0] + X[:, 4] ** 2
    ours = ForestRegressor(2000, max_features=0.9).fit(X, y)
    theirs = RandomForestRegressor(300, max_features=0.9, random_state=0).fit(X, y)
    assert ours.feature_importances_ == pytest.approx(theirs.feature_importances_, abs=0.03)
    assert np.sqrt(np.mean((ours.predict(new) - theirs.predict(new)) ** 2)) < 0.08 * y.std()


def test_copies_of_a_column_share_its_importance_evenly(planted):
    X, y = planted(p=3)
    copies = np.hstack([X[:, :1], -X[:, :1]] * 20)
    importances = Forest(2000, max_features=1.0).fit(copies, y).feature_importances_
    assert importances[:20].sum() == pytest.approx(0.5, abs=0.03)
    assert importances[::2].sum() == pytest.approx(0.5, abs=0.03)


def test_balancing_finds_the_rare_class(planted):
    train, (new, truth) = planted(n=110, share=1 / 11), planted(n=400, seed=1)
    balanced, plain = (Forest(balanced=flag).fit(*train).predict(new) for flag in (True, False))
    assert recall_score(truth, balanced) > 0.6 > 0.3 > recall_score(truth, plain)


@pytest.mark.parametrize("step", [1, 0.1, None])
def test_rfe_keeps_the_planted_features(planted, step):
    model = ForestRFE(step, n_features_to_select=3).fit(*planted(p=60))
    assert model.get_support(indices=True).tolist() == [0, 1, 2]
    assert model.ranking_.max() == {1: 58, 0.1: 11, None: 16}[step]


def test_rfe_for_a_continuous_target_chooses_a_small_subset(planted):
    X, _ = planted(p=60, effect=0)
    support = ForestRFERegressor().fit(X, X[:, 7] - X[:, 9]).support_
    assert support[[7, 9]].all() and support.sum() <= 4


def test_damaged_trees_are_refused(planted):
    X, y = planted()
    model = Forest(5).fit(X, y)
    model.node_left_[0, 0] = 0
    with pytest.raises(InputError, match="damaged"):
        model.predict(X)
