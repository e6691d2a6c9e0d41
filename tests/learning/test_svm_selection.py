from functools import cache

import numpy as np
import pytest
from scipy.stats import false_discovery_control, ttest_ind
from sklearn.feature_selection import RFE
from sklearn.svm import SVC

from neurosieve.methods.errors import InputError
from neurosieve.methods.learning import SVMRFE, FilterSVM, LinearSVM, SequentialSVM
from neurosieve.methods.learning.core.filters import f_score


def plain_search(error, n_features, forward, floating, stop_on_tie):
    def best_move(chosen, adding):
        moves = [chosen ^ {j} for j in range(n_features) if (j in chosen) != adding]
        return min(filter(None, moves), key=error, default=None)

    chosen = best_move(frozenset(), True) if forward else frozenset(range(n_features))
    while (move := best_move(chosen, forward)) and error(move) <= error(chosen):
        if stop_on_tie and error(move) == error(chosen):
            break
        chosen = move
        while floating and (move := best_move(chosen, not forward)) and error(move) < error(chosen):
            chosen = move
    return chosen


@pytest.mark.parametrize(("class_weight", "seed"), [("balanced", 0), ({1: 1.3}, 1)])
def test_sequential_searches_match_refitting(planted, refit_error, class_weight, seed):
    X, y = planted(n=24, p=6, seed=seed, effect=0.8, share=0.45)
    error = cache(lambda chosen: refit_error(X[:, sorted(chosen)], y, 2, class_weight))
    found = {}
    for options in np.ndindex(2, 2, 2):
        forward, floating, stop_on_tie = map(bool, options)
        direction = "forward" if forward else "backward"
        model = SequentialSVM(direction, 2, class_weight, floating, stop_on_tie).fit(X, y)
        found[options] = plain_search(error, 6, forward, floating, stop_on_tie)
        assert set(model.get_support(indices=True)) == found[options]
        assert model.criterion_ == pytest.approx(1 - error(found[options]))
    assert len(set(found.values())) > 1


@pytest.mark.parametrize("direction", ["backward", "forward"])
def test_a_warm_search_reports_the_error_of_a_cold_start(awkward, direction):
    X, y = awkward(1)
    X = X[:, :40]
    model = SequentialSVM(direction, C=112, floating=True).fit(X, y)
    kept = X[:, model.support_]
    judge = model._leave_one_out(2.0 * y - 1, 112, kept.shape[1])
    assert model.criterion_ == pytest.approx(1 - judge.errors(kept @ kept.T) / judge.prices.sum())


def test_a_wide_table_is_refused_before_the_search(planted):
    with pytest.raises(InputError, match="at most 500 features, and this table has 6,902"):
        SequentialSVM().fit(*planted(p=6902))


@pytest.mark.parametrize(("step", "keep"), [(1, 1), (7, 5), (0.3, 0.25)])
def test_rfe_ranks_as_scikit_learn_does(planted, step, keep):
    X, y = planted(n=40, p=90, share=0.3)
    svm = SVC(kernel="linear", class_weight="balanced", tol=1e-9)
    theirs = RFE(svm, step=step, n_features_to_select=keep).fit(X, y)
    ours = SVMRFE(step, keep).fit(X, y)
    np.testing.assert_array_equal(ours.ranking_, theirs.ranking_)
    assert ours.decision_function(X) == pytest.approx(theirs.decision_function(X), abs=1e-4)


@pytest.mark.parametrize("C", [1e-3, 1, 1e5])
def test_rfe_always_drops_a_lightest_feature(awkward, C):
    X, y = awkward(2)
    order = np.argsort(SVMRFE(n_features_to_select=1, C=C).fit(X, y).ranking_)
    for size in range(X.shape[1], 0, -2):
        weights = LinearSVM(C).fit(X[:, order[:size]], y).feature_importances_
        assert weights[-1] == pytest.approx(weights.min(), abs=1e-6)


def test_the_inner_estimate_is_not_flattered_by_the_ranking(planted):
    X, y = planted(n=60, p=500, effect=0)
    signs, train = 2.0 * y - 1, np.arange(60) < 40
    model = SVMRFE().fit(X, y)

    def held_out_scores(signs):
        return next(model._eliminate(X, signs, train, [10], np.random.default_rng(0)))[1]

    flipped = np.where(train, signs, -signs)
    assert held_out_scores(signs) == pytest.approx(held_out_scores(flipped), abs=1e-6)


def test_t_test_and_fdr_keep_what_scipy_keeps(planted):
    X, y = planted(p=200, effect=0.9, share=0.3)
    p = ttest_ind(X[y == 1], X[y == 0]).pvalue
    np.testing.assert_array_equal(FilterSVM("ttest", 0.3).fit(X, y).support_, p <= 0.3)
    by_fdr = FilterSVM("fdr", 0.5).fit(X, y)
    np.testing.assert_array_equal(by_fdr.support_, false_discovery_control(p) <= 0.5)
    assert not by_fdr.fell_back_


def test_f_score_follows_its_definition(planted):
    X, y = planted(share=0.3)
    groups = X[y == 0], X[y == 1]
    between = sum((group.mean(0) - X.mean(0)) ** 2 for group in groups)
    within = sum(group.var(0, ddof=1) for group in groups)
    assert f_score(X, 2.0 * y - 1) == pytest.approx(between / within)


@pytest.mark.parametrize("criterion", ["ttest", "fdr", "fscore", "gini"])
def test_filters_search_their_threshold_and_pass_over_constants(planted, criterion):
    X, y = planted(p=100)
    X[:, 3] = 0.1
    support = FilterSVM(criterion).fit(X, y).support_
    assert support[:3].all() and not support[3] and support.sum() < 25


def test_a_filter_that_nothing_passes_keeps_the_best_and_says_so(planted):
    model = FilterSVM("ttest", 1e-60, fallback=3).fit(*planted())
    assert model.fell_back_
    assert model.get_support(indices=True).tolist() == [0, 1, 2]
