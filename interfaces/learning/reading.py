"""Reading result folders."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from neurosieve.interfaces.files import read_json, require_format
from neurosieve.interfaces.tables import read_written_table

FORMAT_VERSION = 1
METRIC_NAMES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "auc": "AUC",
    "mse": "MSE",
    "mae": "MAE",
    "r": "r",
    "r2": "R²",
}


def read_results(folder: Path) -> dict[str, Any]:
    results = read_json(folder / "results.json")
    require_format(results.get("format_version"), FORMAT_VERSION, folder / "results.json")
    return results


def read_predictions(folder: Path) -> pd.DataFrame:
    labels = ("truth", "predicted") if read_results(folder)["positive"] else ()
    return read_written_table(folder / "predictions.tsv", ("participant_id", "session_id", *labels))


def comparison_table(folders: Mapping[str, Path]) -> pd.DataFrame:
    """A row for each result: its label, model, n, metrics and the permutation test's p."""
    rows = []
    for label, folder in folders.items():
        results = read_results(folder)
        metrics = {METRIC_NAMES[name]: value for name, value in results["metrics"].items()}
        used = sum(screening["median_selected"] for screening in results["screening"])
        facts = {"Model": results["model"], "n": results["n"], "Features": round(used)}
        rows.append({"Analysis": label, **facts, **metrics, "p": results["permutations"]["p"]})
    table = pd.DataFrame(rows)
    table["p"] = table.pop("p")
    if table["Analysis"].equals(table["Model"]):
        del table["Analysis"]
    return table.dropna(axis=1, how="all")
