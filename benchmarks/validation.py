"""Is the cross-validation valid, and what does it cost?"""

import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.pages import Rows, against, result, rounded
from benchmarks.timing import cpu_seconds
from neurosieve.methods.features import FeatureSet
from neurosieve.methods.validation.cohort import make_cohort
from neurosieve.methods.validation.combat import fit_combat
from neurosieve.methods.validation.evaluation import Evaluation, evaluate
from neurosieve.methods.validation.runner import Runner
from neurosieve.methods.validation.settings import LearningSettings


def noise(seed: int, patients: int, controls: int, columns: int) -> FeatureSet:
    n = patients + controls
    rows = pd.DataFrame(
        {"participant_id": [f"sub-{i}" for i in range(n)], "group": [1] * patients + [0] * controls}
    )
    values = np.random.default_rng([seed, patients]).normal(size=(n, columns))
    return FeatureSet(values, rows, tuple(f"x{i}" for i in range(columns)))


def validate(features: FeatureSet, nprocs: int = 1, **options: Any) -> Evaluation:
    settings = LearningSettings(**options)
    return evaluate(make_cohort([features], "group", settings), settings, Runner(nprocs))


def chance(work: Path) -> Rows:
    """Nested leave-one-out on 20 tables of 60 people, for each balance of the groups."""
    for model, columns in (
        *((model, 46) for model in ("sbe-svm", "svm-rfe", "rfe-rf")),
        *((model, 500) for model in ("svm-rfe", "svm", "linear", "knn")),
    ):
        row = {"Model": f"`{model}`", "Columns": columns}
        for patients in (30, 20):
            tables = (noise(seed, patients, 60 - patients, columns) for seed in range(20))
            found = pd.DataFrame(validate(one, model=model).summary["metrics"] for one in tables)
            scores = found["balanced_accuracy"]
            row[f"{patients} and {60 - patients}"] = f"{scores.mean():.3f} ({scores.sem():.3f})"
        yield row


def uniform(work: Path) -> Rows:
    """Permutation p-values of 200 tables of noise, 30 x 200, screened to 10 in the fold."""
    options = {"cv": "kfold", "folds": 3, "permutations": 39, "screening_keep": 10}
    found = pd.DataFrame(
        validate(noise(seed, 12, 18, 200), seed=seed, **options).summary["p_values"]
        for seed in range(200)
    )
    for name in ("balanced_accuracy", "auc"):
        p = found[name]
        # p takes 40 values; spreading each over its step makes a uniform p continuous.
        spread = p - np.random.default_rng(0).random(len(p)) / 40
        yield {
            "Statistic": f"`{name}`",
            "At or below 0.05": f"{(p <= 0.05).mean():.1%}",
            "Mean p (uniform: 0.512)": f"{p.mean():.3f}",
            "Kolmogorov-Smirnov p": f"{stats.kstest(spread, 'uniform').pvalue:.2f}",
        }


def leak(work: Path) -> Rows:
    """The papers' procedures beside the nested ones, on a table of noise of their size."""
    papers = {
        "SBE-SVM, 126 x 46, C = 112": (
            (57, 69, 46),
            {"model": "sbe-svm", "C": 112, "class_weight": 1.3, "scaling": "minmax"},
        ),
        "t-test at p < 0.001, then an SVM, 83 x 20,000": ((42, 41, 20_000), {"screening": "p"}),
    }
    for name, (shape, options) in papers.items():
        found = validate(noise(0, *shape), as_published=True, **options).summary
        yield {
            "Procedure": name,
            "As published": f"{found['as_published']['metrics']['accuracy']:.2f}",
            "Mean of 10 shuffles": f"{found['as_published']['shuffled']['accuracy']:.2f}",
            "Nested": f"{found['metrics']['accuracy']:.2f}",
        }


def combat(work: Path) -> Rows:
    vars(np)["int"] = int  # neuroCombat still uses it.
    from neuroCombat import neuroCombat

    rng = np.random.default_rng(0)
    sites = rng.integers(0, 3, (70, 1))
    age = rng.normal(size=(70, 1)) + sites / 2
    values = rng.normal(size=(70, 50)) * (1 + sites) + age + sites * rng.normal(size=50)
    known = pd.DataFrame({"site": sites[:, 0], "age": age[:, 0]})
    theirs = neuroCombat(values.T, known, "site", continuous_cols=["age"])["data"].T
    ours = fit_combat(values, age, sites[:, 0], 3).apply(values, age, sites[:, 0])
    yield result("Largest difference from neuroCombat", f"{np.abs(ours - theirs).max():.0e}")


def cost(work: Path) -> Rows:
    """The loop around a plain SVM against scikit-learn's, then on wide tables and two cores."""
    features = noise(0, 57, 69, 46)
    target = features.rows["group"]
    peer = make_pipeline(StandardScaler(), SVC(kernel="linear", class_weight="balanced"))
    validate(features)
    theirs, guesses = cpu_seconds(
        lambda: cross_val_predict(peer, features.values, target, cv=LeaveOneOut())
    )
    ours, found = cpu_seconds(lambda: validate(features))
    yield result("`svm` with scaling, 126 x 46, leave-one-out: seconds", rounded(ours))
    yield result("The same in scikit-learn", against(ours, theirs))
    yield result("Equal predictions", f"{np.sum((found.scores[0] > 0) == guesses)} of 126")
    for columns in (6902, 69_020):
        seconds, _ = cpu_seconds(partial(validate, noise(0, 75, 75, columns), cv="kfold"))
        yield result(f"`svm`, 150 x {columns:,}, ten folds: seconds", rounded(seconds))
    features, wall = noise(0, 30, 30, 46), []
    validate(features, model="svm-rfe", cv="kfold")
    for nprocs in (1, 2):
        started = time.perf_counter()
        validate(features, nprocs, model="svm-rfe", permutations=200)
        wall.append(time.perf_counter() - started)
    yield result(
        "200 permutations of `svm-rfe`, 60 x 46: two cores' wall seconds", rounded(wall[1])
    )
    yield result("The same on one core", against(wall[1], wall[0]))
