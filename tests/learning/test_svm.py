import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score
from sklearn.utils.class_weight import compute_sample_weight

from neurosieve.methods.errors import InputError
from neurosieve.methods.learning import LinearSVM
from neurosieve.methods.learning.core import svm_leave_one_out
from neurosieve.methods.learning.core.svm_basis import Dual
from neurosieve.methods.learning.core.svm_solver import solve

WEIGHTS = [None, "balanced", {1: 1.3}]


@pytest.mark.parametrize("C", [1e-6, 0.03, 3])
def test_decisions_are_libsvms(awkward, libsvm, C):
    for seed, class_weight in enumerate(WEIGHTS):
        X, y = awkward(seed)
        ours = LinearSVM(C, class_weight).fit(X, y)
        weights, intercept = libsvm(X, y, C, class_weight)
        if class_weight == "balanced" and X.shape[1] >= len(y):
            fits = [libsvm(X[rows], y[rows], C, "balanced") for rows in ~np.eye(len(y), dtype=bool)]
            left_out = np.array([row @ w + b for row, (w, b) in zip(X, fits, strict=True)])
            intercept -= (left_out[y == 0].mean() + left_out[y == 1].mean()) / 2
        assert ours.coef_ == pytest.approx(weights, abs=2e-4 * min(C, 1) + 1e-8)
        assert ours.decision_function(X) == pytest.approx(X @ weights + intercept, abs=1e-3)


@pytest.mark.parametrize("C", [112, 1e6])
def test_no_duality_gap_where_libsvm_would_take_minutes(awkward, C):
    for seed in range(5):
        X, y = awkward(seed)
        signs, costs = 2.0 * y - 1, C * compute_sample_weight("balanced", y)
        dual = Dual.start(signs, costs, X.shape[1])
        solve(X @ X.T, dual)
        assert np.all((dual.coef * signs >= 0) & (dual.coef * signs <= costs))
        assert dual.coef.sum() == pytest.approx(0, abs=1e-9 * C)
        lower_bound = signs @ dual.coef - np.sum((dual.coef @ X) ** 2) / 2
        model = LinearSVM(C, dict(zip(y, costs / C, strict=True))).fit(X, y)
        hinge = np.maximum(0, 1 - signs * model.decision_function(X))
        assert model.coef_ @ model.coef_ / 2 + costs @ hinge == pytest.approx(lower_bound, 1e-5)


def test_a_ruined_inverse_does_not_change_the_answer(planted):
    X, y = planted()
    dual = Dual.start(2.0 * y - 1, np.ones(len(y)), X.shape[1])
    solve(X @ X.T, dual)
    dual.inverse[:] = np.random.default_rng(0).normal(size=dual.inverse.shape)
    solve(X[:, 1:] @ X[:, 1:].T, dual)
    assert dual.coef @ X[:, 1:] == pytest.approx(LinearSVM().fit(X[:, 1:], y).coef_, abs=1e-6)


@pytest.mark.parametrize("C", [1e-5, 0.1, 112, 1e6])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_leave_one_out_errs_on_the_subjects_that_refits_err_on(
    awkward, C, class_weight, monkeypatch
):
    X, y = awkward(0)
    signs = 2.0 * y - 1
    model = LinearSVM(C, class_weight).fit(X, y)
    judge = model._leave_one_out(signs, C, X.shape[1])
    # With powers of two for prices, the sum names the subjects.
    judge.prices = 2.0 ** np.arange(len(y))
    wrong = int(judge.errors(X @ X.T)) >> np.arange(len(y)) & 1
    scores = np.hstack(
        [model._held_out_scores(X, signs, row) for row in ~np.eye(len(y), dtype=bool)]
    )
    margins = scores * signs
    fitted = model._start(signs, X.shape[1])
    solve(X @ X.T, fitted)
    for least_basis in (1, np.inf):
        monkeypatch.setattr(svm_leave_one_out, "WORTH_A_TABLEAU", least_basis)
        assert judge.scores(X @ X.T, fitted) == pytest.approx(scores, abs=1e-5)
    decided = np.abs(margins) > 1e-7
    assert decided.mean() > 0.7
    np.testing.assert_array_equal(wrong[decided], margins[decided] < 0)


def test_the_cost_with_the_least_leave_one_out_error_is_chosen(planted, refit_error):
    X, y = planted(n=40, p=8, effect=0.9, share=0.35)
    grid = [0.001, 0.1, 10]
    errors = [refit_error(X, y, C, "balanced") for C in grid]
    assert len(set(errors)) > 1
    assert grid[np.argmin(errors)] == LinearSVM(grid).fit(X, y).C_


def test_a_wide_table_does_not_send_everyone_to_the_larger_class():
    rng = np.random.default_rng(0)
    y = np.arange(460) % 4 == 0
    X = rng.normal(size=(460, 3000)) + 0.1 * y[:, None]
    assert LinearSVM(class_weight=None).fit(X[:60], y[:60]).predict(X[60:]).mean() < 0.05
    predicted = LinearSVM().fit(X[:60], y[:60]).predict(X[60:])
    assert balanced_accuracy_score(y[60:], predicted) > 0.75


def test_far_from_the_origin_is_the_same_problem(planted):
    X, y = planted()
    near, far = LinearSVM().fit(X, y), LinearSVM().fit(X + 1e6, y)
    assert far.decision_function(X + 1e6) == pytest.approx(near.decision_function(X), abs=1e-6)


@pytest.mark.parametrize("scale", [1e8, 1e200])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_problem_beyond_double_precision_is_refused(planted, scale):
    X, y = planted(p=4, effect=0)
    with pytest.raises(InputError, match="Standardise"):
        LinearSVM(C=1e4).fit(X * scale, y)
