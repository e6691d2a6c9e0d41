"""Each classifier's leave-one-out balanced accuracy on pure noise, which should be 0.5."""

from pathlib import Path

import numpy as np
from sklearn.metrics import balanced_accuracy_score

from benchmarks.pages import Rows
from neurosieve.methods import learning
from neurosieve.methods.learning.base import Classifier

TABLES, SUBJECTS = 20, 60
MODELS = [
    learning.LinearSVM(),
    learning.LinearSVM(C=1e-4),
    learning.SequentialSVM(),
    learning.SequentialSVM("forward"),
    learning.SVMRFE(),
    learning.FilterSVM("ttest"),
    learning.FilterSVM("fdr"),
    learning.FilterSVM("fscore"),
    learning.FilterSVM("gini"),
    learning.Forest(),
    learning.ForestRFE(),
    learning.KNN(),
    learning.FeedForward(),
    learning.GeneticMLP(),
]


def on_noise(model: Classifier, features: int, patients: int, seed: int) -> float:
    X = np.random.default_rng([patients, seed]).normal(size=(SUBJECTS, features))
    y = np.arange(SUBJECTS) < patients
    predicted = []
    for train in ~np.eye(SUBJECTS, dtype=bool):
        scaled = (X - X[train].mean(axis=0)) / X[train].std(axis=0)
        model.fit_clean(scaled[train], y[train])
        predicted.extend(model.score_clean(scaled[~train]) > 0)
    return balanced_accuracy_score(y, predicted)


def chance(work: Path) -> Rows:
    wide = [(learning.LinearSVM(), 2000), (learning.KNN(), 2000)]
    for model, features in [*((model, 20) for model in MODELS), *wide]:
        row = {"Model": f"`{model}`", "Features": f"{features:,}"}
        for patients in 30, 24, 15:
            scores = [on_noise(model, features, patients, seed) for seed in range(TABLES)]
            row[f"{patients}:{SUBJECTS - patients}"] = f"{np.mean(scores):.3f}"
        yield row
