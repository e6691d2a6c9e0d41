"""The learners that only the commands offer, against scikit-learn's."""

import numpy as np
import pytest
from scipy.stats import zscore
from sklearn.linear_model import RidgeCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVR
from sklearn.utils.estimator_checks import check_estimator

from neurosieve.methods.learning.base import Classifier, Regressor
from neurosieve.methods.learning.core.linear import LinearSVR, Ridge, RidgeRegressor, fit_ridge
from neurosieve.methods.learning.core.neighbours import KNNRegressor


@pytest.mark.parametrize("weighted", [False, True])
def test_ridge_is_scikit_learns(awkward, weighted):
    for seed in range(5):
        X, y = awkward(seed)
        weights, penalties = 1 + 1.5 * y * weighted, np.logspace(-2, 4, 13)
        slopes, intercept = fit_ridge(X, y, weights, penalties)
        peer = RidgeCV(penalties).fit(X, y, weights)
        assert slopes == pytest.approx(peer.coef_, abs=1e-9)
        assert intercept == pytest.approx(peer.intercept_, abs=1e-9)


def test_the_regressors_are_scikit_learns(planted):
    X = planted(n=36, p=12)[0] + 3
    y = X[:, 0] + X[:, 1]
    ours = KNNRegressor().fit_clean(X[:30], y[:30]).score_clean(X[30:])
    assert ours == pytest.approx(KNeighborsRegressor().fit(X[:30], y[:30]).predict(X[30:]))
    scaled = X / np.sqrt(X.var(axis=0).sum())
    peer = SVR(kernel="linear").fit(scaled, zscore(y)).predict(scaled) * y.std() + y.mean()
    assert LinearSVR().fit_clean(X, y).score_clean(X) == pytest.approx(peer, abs=0.01)
    assert LinearSVR(C=(1e-4, 3)).fit_clean(X, y).C_ == 3


@pytest.mark.parametrize("learner", [Ridge, RidgeRegressor, LinearSVR, KNNRegressor])
def test_they_pass_scikit_learns_checks(learner, monkeypatch):
    estimator = type("Checked", (Classifier if learner is Ridge else Regressor, learner), {})
    # Pickle finds a class by its name.
    estimator.__module__ = "builtins"
    monkeypatch.setattr("builtins.Checked", estimator, raising=False)
    checks = check_estimator(estimator(), on_skip=None, on_fail=None)
    assert [check["check_name"] for check in checks if check["status"] == "failed"] == []
