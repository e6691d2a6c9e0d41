import numpy as np
import pytest
from scipy.optimize import approx_fprime

from neurosieve.methods.errors import InputError
from neurosieve.methods.learning import FeedForward, GeneticMLP
from neurosieve.methods.learning.core.genetic_search import GeneticSearch
from neurosieve.methods.learning.core.network_training import (
    effective_parameters,
    forward,
    initial_weights,
    jacobian,
    train,
)


def test_the_jacobian_matches_finite_differences():
    rng = np.random.default_rng(0)
    X, scales, weights = rng.normal(size=(9, 4)), rng.random(9), rng.normal(size=19)
    expected = approx_fprime(weights, lambda moved: scales * forward(X, moved)[1])
    assert jacobian(X, scales, weights, *forward(X, weights)) == pytest.approx(expected, abs=1e-6)


def test_effective_parameters_match_the_eigenvalues():
    slopes = np.random.default_rng(0).normal(size=(12, 30))
    eigenvalues = np.linalg.svd(slopes, compute_uv=False) ** 2
    for normal in slopes @ slopes.T, slopes.T @ slopes:
        assert effective_parameters(normal, 7.0) == pytest.approx(
            np.sum(eigenvalues / (eigenvalues + 7))
        )


@pytest.mark.parametrize("units", [3, 30], ids=["over weights", "over subjects"])
def test_training_ends_where_the_evidence_balances_error_and_decay(planted, units):
    X, y = planted(p=4, effect=0.7)
    signs, scales = 2.0 * y - 1, np.ones(len(y))
    weights = train(X, signs, scales, initial_weights(4, units, np.random.default_rng(0)), 200)
    hidden, output = forward(X, weights)
    slopes, errors = jacobian(X, scales, weights, hidden, output), signs - output
    # At a minimum, the errors' pull on the weights is the decay times the weights.
    pull = errors @ slopes
    decay = pull @ weights / (weights @ weights)
    used = effective_parameters(slopes.T @ slopes, decay)
    evidence = used * (errors @ errors) / ((len(y) - used) * (weights @ weights))
    assert decay == pytest.approx(evidence, rel=0.15)


def test_the_network_learns_what_no_line_separates():
    X = np.random.default_rng(0).normal(size=(500, 4))
    y = X[:, 0] * X[:, 1] > 0
    model = FeedForward().fit(X[:150], y[:150])
    assert model.score(X[150:], y[150:]) > 0.85
    assert model.feature_importances_[:2].min() > 3 * model.feature_importances_[2:].max()


def test_regularisation_leaves_no_constant_classifier(planted):
    for seed in range(10):
        X, y = planted(n=60, p=2, seed=seed, effect=0, share=0.25)
        assert set(FeedForward().fit(X, y).predict(X)) == {0, 1}


def test_the_search_climbs_to_a_known_subset_and_measures_each_once():
    seen = []

    def fitness(columns):
        seen.append(tuple(columns))
        return -len(set(columns) ^ {2, 11, 17, 23})

    search = GeneticSearch(30, 40, crossover_rate=0.8, mutation_rate=0.5, elite=2)
    columns, best = search.run(fitness, np.full(30, 1 / 30), np.random.default_rng(0))
    assert (columns.tolist(), best) == ([2, 11, 17, 23], 0)
    assert len(seen) == len(set(seen))


def test_planted_features_are_recovered_from_a_wide_table(planted):
    tables = [planted(n=160, p=300, seed=seed, effect=1.3) for seed in range(5)]
    kept = np.mean([GeneticMLP().fit(*table).support_ for table in tables], axis=0)
    assert kept[:3].min() > 0.5 and kept[3:].sum() < 5


def test_too_many_weights_are_refused(planted):
    with pytest.raises(InputError, match="Screen the features"):
        FeedForward(hidden_units=1000).fit(*planted(p=1000))
