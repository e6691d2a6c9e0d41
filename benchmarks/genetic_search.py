"""The nested genetic search on real FA profiles, against the same search over MLPClassifier."""

import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight

from benchmarks.data import real_data
from benchmarks.pages import Rows, rounded
from benchmarks.timing import cpu_seconds
from neurosieve.methods.learning import GeneticMLP, LinearSVM


class PeerSearch(GeneticMLP):
    """L-BFGS is MLPClassifier's quickest solver on small tables; `epochs` limits its iterations."""

    def _score_fold(
        self, X: np.ndarray, y: np.ndarray, held_out: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        network = MLPClassifier(
            [self.hidden_units],
            "tanh",
            solver="lbfgs",
            alpha=1.0,
            max_iter=self.epochs,
            random_state=int(rng.integers(2**31)),
        )
        return network.fit(X, y, compute_sample_weight("balanced", y)).predict(held_out)


def against_mlp(work: Path) -> Rows:
    warnings.simplefilter("ignore", ConvergenceWarning)
    table = pd.read_csv(real_data("fa-profiles-ms") / "fa.tsv", sep="\t").query("visit == 1")
    X, y = table.filter(regex="^(cca|rcst)").to_numpy(), table["case"].to_numpy()
    folds = StratifiedKFold(4, shuffle=True, random_state=0)
    GeneticMLP(generations=1).fit(np.nan_to_num(X), y)
    LinearSVM().fit(np.nan_to_num(X), y)
    models = {
        "`GeneticMLP`": GeneticMLP(),
        "The same search over `MLPClassifier` (L-BFGS, 20 iterations)": PeerSearch(epochs=20),
        "The same, with its default of 200 iterations": PeerSearch(epochs=200),
        "`LinearSVM`": LinearSVM(),
    }
    for name, model in models.items():
        pipeline = make_pipeline(SimpleImputer(), StandardScaler(), model)
        nested = partial(cross_val_score, pipeline, X, y, cv=folds, scoring="balanced_accuracy")
        seconds, scores = cpu_seconds(nested)
        accuracy = f"{scores.mean():.3f}"
        yield {"Model": name, "Seconds": rounded(seconds), "Balanced accuracy": accuracy}


def planted(work: Path) -> Rows:
    kept = []
    for seed in range(20):
        X, groups = np.random.default_rng(seed).normal(size=(80, 48)), np.arange(80) % 2
        X[:, :3] += 1.5 * (groups[:, None] - 0.5)
        kept.append(GeneticMLP().fit(X, groups).support_)
    share = np.mean(kept, axis=0)
    yield {
        "Kept of 3 planted features (d = 1.5)": f"{share[:3].sum():.2f}",
        "Kept of 45 noise features": f"{share[3:].sum():.2f}",
    }
