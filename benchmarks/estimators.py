"""The selection loops against scikit-learn and oneDAL.

Ours is timed whole. A peer's time is the mean of evenly spaced fits from the same search, times
the number of fits in it.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.svm import SVC
from sklearnex import ensemble

from benchmarks.pages import Rows, against, rounded
from benchmarks.timing import cpu_seconds
from neurosieve.methods.learning import SVMRFE, Forest, ForestRFE, SequentialSVM

Comparison = tuple[float, dict[str, float], Callable[[], str]]
"""Our seconds, each peer's, and a check that they give the same answer."""


def cohort(n: int, p: int) -> tuple[np.ndarray, np.ndarray]:
    """Standardised features that share a factor, as volumes do; ten differ between the groups."""
    rng = np.random.default_rng(0)
    y = (rng.permutation(n) < 0.45 * n).astype(int)
    X = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    X[:, :10] += 0.6 * y[:, None]
    return (X - X.mean(axis=0)) / X.std(axis=0), y


def spread(values: np.ndarray, count: int) -> np.ndarray:
    return values[((np.arange(count) + 0.5) * len(values) / count).astype(int)]


def time_fits(peer: Any, samples: list[tuple[np.ndarray, np.ndarray]], fits: int) -> float:
    seconds = [cpu_seconds(partial(clone(peer).fit, *sample))[0] for sample in samples]
    return fits * float(np.mean(seconds))


def sbe(n: int, p: int, sampled: int) -> Comparison:
    X, y = cohort(n, p)
    model = SequentialSVM(C=112, class_weight=None)
    clone(model).fit(X[:20, :3], y[:20])
    ours, _ = cpu_seconds(lambda: model.fit(X, y))
    kept = int(model.support_.sum())
    # A step from `size` features tries `size` subsets, each with a fit for every subject.
    steps = np.arange(max(kept, 2), p + 1)
    sizes = np.repeat(steps - 1, steps)
    order = np.argsort(~model.support_, kind="stable")
    samples = [
        (np.delete(X[:, order[:size]], k, 0), np.delete(y, k))
        for k, size in enumerate(spread(sizes, sampled))
    ]
    peer = SVC(kernel="linear", C=112)

    def check() -> str:
        accuracy = np.mean(cross_val_predict(peer, X[:, model.support_], y, cv=LeaveOneOut()) == y)
        return f"The criterion is {model.criterion_:.4f}; scikit-learn's is {accuracy:.4f}"

    return ours, {"scikit-learn": time_fits(peer, samples, n * len(sizes))}, check


def svm_rfe(n: int, p: int, sampled: int) -> Comparison:
    X, y = cohort(n, p)
    model = SVMRFE(step=1, n_features_to_select=1, class_weight=None)
    clone(model).fit(X[:20, :3], y[:20])
    ours, _ = cpu_seconds(lambda: model.fit(X, y))
    order = np.argsort(model.ranking_)
    samples = [(X[:, order[:size]], y) for size in spread(np.arange(2, p + 1), sampled)]

    def check() -> str:
        weights = [SVC(kernel="linear", tol=1e-9).fit(*sample).coef_[0] for sample in samples]
        same = sum(np.abs(w).argmin() == len(w) - 1 for w in weights)
        return f"The same feature is dropped in {same} of {sampled} sampled steps"

    return ours, {"scikit-learn": time_fits(SVC(kernel="linear"), samples, p)}, check


def rfe_rf(n: int, p: int, sampled: int) -> Comparison:
    X, y = cohort(n + 1000, p)
    (X, new_X), (y, new_y) = np.split(X, [n]), np.split(y, [n])
    model = ForestRFE(step=1, n_features_to_select=1, balanced=False)
    clone(model).fit(X[:20, :3], y[:20])
    ours, _ = cpu_seconds(lambda: model.fit(X, y))
    subsets = [np.argsort(model.ranking_)[:size] for size in spread(np.arange(1, p + 1), sampled)]
    peers = {
        "scikit-learn": RandomForestClassifier(random_state=0),
        "oneDAL": ensemble.RandomForestClassifier(random_state=0, n_jobs=1),
    }
    clone(peers["oneDAL"]).fit(X[:20, :3], y[:20])

    def accuracy(forest: Any) -> float:
        return np.mean([forest.fit(X[:, k], y).score(new_X[:, k], new_y) for k in subsets])

    def check() -> str:
        forests = {"ours": Forest(balanced=False)} | peers
        scores = ", ".join(f"{name} {accuracy(forest):.3f}" for name, forest in forests.items())
        return f"The forests' accuracy on 1,000 new subjects: {scores}"

    samples = [(X[:, columns], y) for columns in subsets]
    return ours, {name: time_fits(peer, samples, p) for name, peer in peers.items()}, check


# Subjects, features, and how many of the peer's fits are timed.
WORK = {
    "SBE, leave-one-out, C = 112": (sbe, [(126, 46, 30), (1260, 46, 2), (126, 460, 30)]),
    "SVM-RFE, one feature a step": (svm_rfe, [(83, 2048, 100), (830, 2048, 20), (83, 20480, 20)]),
    "RFE-RF, one feature a step": (rfe_rf, [(169, 700, 12), (1690, 700, 3), (169, 7000, 4)]),
}


def selection(work: Path) -> Rows:
    checks = {}
    for name, (compare, shapes) in WORK.items():
        for n, p, sampled in shapes:
            ours, peers, check = compare(n, p, sampled)
            times = {peer: against(ours, theirs) for peer, theirs in peers.items()}
            yield {
                "Work": "" if name in checks else name,
                "Subjects x features": f"{n:,} x {p:,}",
                "Seconds": rounded(ours),
                **{peer: times.get(peer, "") for peer in ("scikit-learn", "oneDAL")},
            }
            checks[name] = checks.get(name) or check()
    for name, agreement in checks.items():
        yield {"Work": name.partition(",")[0], "Agreement on its first table": agreement}
