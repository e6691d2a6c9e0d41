"""Each in-fold step against an independent reference, or against planted truth."""

import numpy as np
import pytest
from scipy import linalg, stats
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

from neurosieve.methods.validation.cohort import make_cohort
from neurosieve.methods.validation.combat import fit_combat
from neurosieve.methods.validation.procedure import Trainer
from neurosieve.methods.validation.settings import LearningSettings
from neurosieve.methods.validation.tangent import SHRINKAGE, fit_tangent


@pytest.mark.parametrize(
    ("options", "steps", "weights"),
    [
        ({"screening_keep": 5}, [SelectKBest(k=5), StandardScaler()], "balanced"),
        ({"scaling": "minmax", "class_weight": 1.3}, [SimpleImputer(), MinMaxScaler()], {1: 1.3}),
    ],
)
def test_the_loop_gives_scikit_learns_scores(simulate, validate, options, steps, weights):
    features = simulate(n=31, effect=0.7)
    if "scaling" in options:
        features.values[[1, 8], [0, 4]] = np.nan
    peer = make_pipeline(*steps, SVC(kernel="linear", C=5, class_weight=weights, tol=1e-8))
    truth = (features.rows["group"] == "patient").astype(int)
    expected = cross_val_predict(
        peer, features.values, truth, cv=LeaveOneOut(), method="decision_function"
    )
    np.testing.assert_allclose(validate(features, C=5, **options).scores[0], expected, atol=1e-3)


def prepared(features, train, **options):
    settings = LearningSettings(**options)
    sample = make_cohort([features], "group", settings).sample
    return sample, Trainer(sample, settings).prepare(0, sample.target, train)[0]


def test_covariates_are_regressed_out_with_the_training_slopes(simulate):
    features, train, test = simulate(extra=["age", "sex"]), np.arange(30), np.arange(30, 36)
    features.values[:] += features.rows[["age"]].to_numpy()
    sample, step = prepared(features, train, covariates=("age", "sex"), scaling="none")
    design = np.column_stack([features.rows["age"], features.rows["sex"] == "F"])
    fitted = LinearRegression().fit(design[train], features.values[train])
    expected = features.values[test] - fitted.predict(design[test])
    np.testing.assert_allclose(step.apply(sample, 0, test), expected, atol=1e-9)


def test_a_column_with_gaps_is_adjusted_by_its_known_rows(simulate):
    features, everyone = simulate(extra=["age", "sex"]), np.arange(36)
    features.values[:] += features.rows[["age"]].to_numpy()
    features.values[np.random.default_rng(0).random((36, 12)) < 0.3] = np.nan
    sample, step = prepared(features, everyone, covariates=("age", "sex"), scaling="none")
    design = np.column_stack([features.rows["age"], features.rows["sex"] == "F"])
    for given, found in zip(features.values.T, step.apply(sample, 0, everyone).T, strict=True):
        known = ~np.isnan(given)
        expected = LinearRegression().fit(design[known], given[known]).predict(design)
        np.testing.assert_allclose(found, np.nan_to_num(given - expected), atol=1e-8)


def test_a_forest_still_loses_the_age_effect_of_rounded_features(simulate):
    features, everyone = simulate(n=200, effect=0, extra=["age"]), np.arange(200)
    features.values[:] = np.rint(features.values + features.rows[["age"]].to_numpy() / 5)
    sample, step = prepared(features, everyone, covariates="age", model="rf")
    left = [
        np.corrcoef(one, features.rows["age"])[0, 1] for one in step.apply(sample, 0, everyone).T
    ]
    assert np.abs(left).max() < 0.1


def test_a_feature_that_is_constant_in_training_cannot_sway_a_score(simulate):
    features = simulate()
    features.values[:, 4] = 0.1
    features.values[35, 4] = 1e6
    sample, step = prepared(features, np.arange(35))
    assert step.apply(sample, 0, np.array([35]))[0, 4] == 0


def test_screening_keeps_what_a_t_test_of_the_training_rows_keeps(simulate):
    features, train = simulate(columns=300), np.arange(30)
    p = stats.ttest_ind(features.values[:30:2], features.values[1:30:2]).pvalue

    def kept(**options):
        return prepared(features, train, **options)[1].selection

    by_p = kept(screening="p", screening_threshold=0.05)
    np.testing.assert_array_equal(by_p.columns, np.flatnonzero(p < 0.05))
    by_q = kept(screening="fdr", screening_threshold=0.2)
    passing = stats.false_discovery_control(p) < 0.2
    np.testing.assert_array_equal(by_q.columns, np.flatnonzero(passing))
    capped = kept(screening="p", screening_threshold=0.5, screening_keep=7)
    fallen = kept(screening="fdr", screening_threshold=1e-20, screening_fallback=7)
    assert (by_p.capped, by_p.fell_back, capped.capped, fallen.fell_back) == (0, 0, 1, 1)
    assert set(capped.columns) == set(fallen.columns) == set(np.argsort(p)[:7])


@pytest.mark.parametrize("missing", [0, 0.2])
def test_combat_removes_site_effects_from_new_rows_and_keeps_age(missing):
    rng = np.random.default_rng(0)
    sites = np.arange(400) % 2
    age = rng.normal(size=(400, 1)) + sites[:, None]
    noise = rng.normal(size=(400, 60)) * (1 + sites[:, None])
    values = 2 * age + noise + sites[:, None] * rng.normal(3, 1, 60)
    training = np.where(rng.random((200, 60)) < missing, np.nan, values[:200])
    combat = fit_combat(training, age[:200], sites[:200], site_count=3)
    rest = combat.apply(values[200:], age[200:], sites[200:]) - 2 * age[200:]
    assert np.abs(rest[::2].mean(axis=0) - rest[1::2].mean(axis=0)).mean() < 0.35
    assert rest[::2].std(axis=0).mean() == pytest.approx(rest[1::2].std(axis=0).mean(), rel=0.05)
    assert combat.slopes.mean() == pytest.approx(2, abs=0.05)
    for unseen in (2, -1):
        np.testing.assert_allclose(combat.apply(values, age, np.full(400, unseen)), values)


@pytest.mark.parametrize("columns", [1, 4])
def test_combat_copes_with_a_site_of_one_and_a_constant_feature(columns):
    values = np.random.default_rng(0).normal(size=(9, columns))
    values[:, 1:2] = 5
    sites, none = np.array([0, 0, 0, 0, 1, 1, 1, 1, 2]), np.empty((9, 0))
    adjusted = fit_combat(values, none, sites, 3).apply(values, none, sites)
    assert np.isfinite(adjusted).all()
    np.testing.assert_allclose(adjusted[8], values[8])


def test_tangent_vectors_measure_the_affine_invariant_distance(simulate):
    matrices = simulate("covariance").values
    vector = fit_tangent(matrices[:30]).apply(matrices[30:31])[0]
    mean = matrices[:30].mean(axis=0).reshape(5, 5)
    shrunk = (1 - SHRINKAGE) * matrices[30].reshape(5, 5) + SHRINKAGE * mean
    distance = np.linalg.norm(np.log(linalg.eigvalsh(shrunk, mean)))
    assert np.linalg.norm(vector) == pytest.approx(distance)


def test_tangent_space_takes_singular_matrices_and_missing_regions():
    series = np.random.default_rng(0).normal(size=(10, 8, 4))
    matrices = np.array([np.corrcoef(run) for run in series])
    matrices[0, 2], matrices[0, :, 2], matrices[:, 7], matrices[:, :, 7] = (np.nan,) * 4
    flat = matrices.reshape(10, -1)
    assert np.abs(fit_tangent(flat).apply(flat)).max() < 5
