"""What `classify` and `regress` find in real feature tables."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.data import real_data
from benchmarks.pages import Row, Rows, rounded
from benchmarks.timing import fresh, neurosieve
from neurosieve.interfaces.learning.reading import METRIC_NAMES, read_results
from neurosieve.interfaces.storage import save_features
from neurosieve.methods.features import FeatureSet


def _validate(work: Path, *arguments: object) -> tuple[dict[str, Any], Row]:
    seconds = neurosieve(*arguments, "--nprocs", 1, "--out", out := fresh(work)).cpu
    return read_results(out), {"The command's seconds": rounded(seconds)}


def _figures(results: dict[str, Any], metrics: Sequence[str] = ("balanced_accuracy", "auc")) -> Row:
    return {
        METRIC_NAMES[name]: "{:z.2f} [{:z.2f}, {:z.2f}]".format(
            results["metrics"][name], *results["intervals"][name]
        )
        for name in metrics
    }


def schizophrenia(work: Path) -> Rows:
    folder = real_data("mlsp2014-fnc")
    tables = folder / "train_FNC.csv", "--participants", folder / "train_labels.csv"
    for model in ("sbe-svm", "svm-rfe", "rfe-rf", "svm"):
        results, cost = _validate(work, "classify", *tables, "--target", "Class", "--model", model)
        yield {"Model": f"`{model}`"} | _figures(results) | cost


def sclerosis(work: Path) -> Rows:
    table = pd.read_table(real_data("fa-profiles-ms/fa.tsv"))
    table[table["visit"] == 1].to_csv(path := fresh(work) / "first.csv", index=False)
    options = "--target", "case", "--cv", "kfold", "--set", "folds=4", "repeats=5"
    for model in ("ga-ann", "svm"):
        results, cost = _validate(work, "classify", path, "--model", model, *options)
        yield {"Model": f"`{model}`"} | _figures(results) | cost


def treatment(work: Path) -> Rows:
    """Change in BPRS at six months, from baseline connectivity."""
    source, folder = real_data("stages-treatment-outcome"), fresh(work)
    scores = pd.read_table(source / "bprs_change_scores.tsv").query("timepoint == 4")
    weak = np.loadtxt(source / "low_signal_regions.txt", usecols=1, dtype=int) - 1
    series = np.load(source / "timeseries_baseline.npz")
    matrices = np.array([np.corrcoef(np.delete(series[name], weak, 0)) for name in series.files])
    rows, upper = pd.DataFrame({"participant_id": series.files}), np.triu_indices(328, 1)
    edges = tuple(f"edge{i}" for i in range(len(upper[0])))
    path = save_features(FeatureSet(np.arctanh(matrices[:, *upper]), rows, edges), folder / "edges")
    scores.to_csv(outcomes := folder / "outcomes.csv", index=False)
    target = path, "--participants", outcomes, "--target", "outcome"
    for model, folds in (("rfe-rf", "loo"), ("linear", "kfold")):
        results, cost = _validate(work, "regress", *target, "--model", model, "--cv", folds)
        mean = {"R² of the mean alone": f"{results['baselines']['mean']['metrics']['r2']:.2f}"}
        yield {"Model": f"`{model}`, `{folds}`"} | _figures(results, ("r2", "r")) | mean | cost
