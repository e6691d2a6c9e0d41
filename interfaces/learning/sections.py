"""A result folder as the sections of a report."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from neurosieve.interfaces.learning.methods_text import describe_folds
from neurosieve.interfaces.learning.reading import (
    METRIC_NAMES,
    comparison_table,
    read_results,
)
from neurosieve.interfaces.learning.stability import SHOWN
from neurosieve.interfaces.reports.page import SIMULATED, Link, Notice, Picture, Section, Table
from neurosieve.interfaces.tables import read_written_table
from neurosieve.methods.errors import counted, listed

Results = Mapping[str, Any]
Blocks = list[str | Notice | Table | Picture | Link]


def result_sections(folder: Path) -> list[Section]:
    """Rebuilt from the folder's files. The last section is the methods."""
    results = read_results(folder)
    sections = {
        "Summary": [Notice(SIMULATED)] * results["simulated"] + [" ".join(summary_lines(results))],
        "Cohort": _cohort(folder, results),
        "Performance": _performance(folder, results),
        "Baselines": _baselines(results),
        "Models": _models(folder, results),
        "As published": _as_published(results),
        "Features": _features(folder, results),
        "Methods": results["methods"],
    }
    return [Section(title, blocks) for title, blocks in sections.items() if blocks]


def summary_lines(results: Results) -> list[str]:
    """The result in a few sentences."""
    groups = [f"{name} (n = {n})" for name, n in reversed(results["groups"].items())]
    who = f", {' against '.join(groups)}," if groups else f" (n = {results['n']})"
    shown = ("balanced_accuracy", "auc") if groups else ("r2", "r", "mae")
    figures = ", ".join(f"{_named(name)} {_figure(results, name)}" for name in shown)
    lines = [
        f"For {results['target']}{who} {results['model']} under nested"
        f" {describe_folds(results['folds'])} gave {figures}."
    ]
    test = results["permutations"]
    if test["count"]:
        lines.append(
            f"On {counted(test['count'], 'permutation')}, p = {test['p']:.3g} for"
            f" {_named(test['statistic'])}."
        )
    for name, baseline in results["baselines"].items():
        lines.append(f"{_label(name, baseline)}: {_named(shown[0])} {_figure(baseline, shown[0])}.")
        if "with_features" in baseline:
            lines.append(f"Adding the features to those changes R² by {_gain(baseline)}.")
    if "leave_site_out" in results:
        across = _figure(results["leave_site_out"], shown[0])
        lines.append(f"On sites left out of training: {_named(shown[0])} {across}.")
    return lines


def _named(metric: str) -> str:
    name = METRIC_NAMES[metric]
    return name if name.isupper() else name.lower()


def _number(value: float | None, metric: str) -> str:
    if value is None:
        return "n/a"
    return f"{value:.3g}" if metric in ("mse", "mae") else f"{value:z.2f}"


def _figure(performance: Results, metric: str) -> str:
    low, high = (_number(limit, metric) for limit in performance["intervals"][metric])
    return f"{_number(performance['metrics'][metric], metric)} [{low}, {high}]"


def _gain(baseline: Results) -> str:
    low, high = (_number(limit, "gain") for limit in baseline["gain"]["interval"])
    return f"{baseline['gain']['value']:+z.2f} [{low}, {high}]"


def _label(name: str, baseline: Results) -> str:
    if name == "mean":
        return "The training mean alone"
    kind = {"confounds": "Confounds", "columns": "Baseline columns"}.get(name)
    return f"{kind} alone ({', '.join(baseline['columns'])})" if kind else "Site alone"


def _picture(folder: Path, pattern: str, caption: str) -> Blocks:
    return [Picture(path, caption) for path in sorted((folder / "figures").glob(f"{pattern}.png"))]


def _cohort(folder: Path, results: Results) -> Blocks:
    scans = f", with {results['n_scans']} scans" * (results["n_scans"] > results["n"])
    excluded = pd.DataFrame(results["exclusions"])
    left_out = f"{len(excluded) or 'Nobody'} {'were' if len(excluded) > 1 else 'was'} left out"
    blocks: Blocks = [f"{results['n']} people were analysed{scans}. {left_out}.", *results["notes"]]
    if (path := folder / "tables" / "cohort.tsv").exists():
        blocks.append(Table(read_written_table(path), "Mean (SD), or counts."))
    if len(excluded):
        who = excluded.drop(columns="reason").apply(lambda ids: " ".join(ids.dropna()), axis=1)
        by_reason = who.groupby(excluded["reason"], sort=False).agg(["size", ", ".join])
        table = by_reason.reset_index().set_axis(["Reason", "n", "Who"], axis=1)
        blocks.append(Table(table, "Who was left out, and why."))
    return blocks


def _performance(folder: Path, results: Results) -> Blocks:
    table = pd.DataFrame({"Metric": [METRIC_NAMES[name] for name in results["metrics"]]})
    table["Nested [95% interval]"] = [_figure(results, name) for name in results["metrics"]]
    if results["p_values"]:
        table["Permutation p"] = [results["p_values"].get(name, "") for name in results["metrics"]]
    if across := results.get("leave_site_out"):
        table["Leave-site-out"] = [_figure(across, name) for name in results["metrics"]]
    caption = (
        f"Sensitivity is the share of {results['positive']} found. Chance is 0.5 for balanced"
        " accuracy and AUC."
        if results["positive"]
        else "R² at or below 0 means no prediction; cross-validation then tends to make r negative."
    )
    test = results["permutations"]
    return [
        Table(table, f"Every figure is of people held out from training. {caption}"),
        *_picture(
            folder,
            "performance",
            "The ROC curve of the held-out scores, with the classifier's own threshold marked,"
            " and the confusion matrix.",
        ),
        *_picture(folder, "predicted", "Held-out predictions. The line marks a perfect one."),
        *_picture(
            folder,
            "permutations",
            f"The whole procedure on {counted(test['count'], 'permuted target')}.",
        ),
    ]


def _baselines(results: Results) -> Blocks:
    shown = ("balanced_accuracy", "auc") if results["positive"] else ("r2", "mse", "mae")

    def row(label: str, performance: Results, gain: str = "") -> list[str]:
        return [label, *(_figure(performance, name) for name in shown), gain]

    rows = [row(f"The features ({results['model']})", results)]
    for name, baseline in results["baselines"].items():
        rows.append(row(_label(name, baseline), baseline, _gain(baseline)))
        if "with_features" in baseline:
            gain, rows[-1][-1] = rows[-1][-1], ""
            rows.append(row("Baseline columns, then the features", baseline["with_features"], gain))
    if len(rows) == 1:
        return []
    columns = ["Predicted from", *(METRIC_NAMES[name] for name in shown), "The features' gain"]
    caption = f"The gain is in {_named(shown[0])}, with a paired bootstrap interval."
    if results["task"] == "classification":
        caption += " A baseline below chance counts as 0.5."
    return [Table(pd.DataFrame(rows, columns=columns), caption)]


def _models(folder: Path, results: Results) -> Blocks:
    if "comparison" not in results:
        return []
    places = {name: model["folder"] for name, model in results["comparison"].items()}
    table = comparison_table({name: folder / place for name, place in places.items()})
    table["Model"] = [Link(name, str(Path(place, "report.html"))) for name, place in places.items()]
    caption = "All on the same folds. The best of several is no longer an unbiased estimate."
    return [Table(table, caption), *_picture(folder, "comparison", "Each model's ROC curve.")]


def _as_published(results: Results) -> Blocks:
    if not (published := results.get("as_published")):
        return []
    rows = [
        [
            METRIC_NAMES[name],
            _number(published["metrics"][name], name),
            "{} ({} to {})".format(
                *(
                    _number(value, name)
                    for value in (published["shuffled"][name], *published["shuffled_range"][name])
                )
            ),
            _number(nested, name),
        ]
        for name, nested in results["metrics"].items()
    ]
    columns = ["Metric", "As published", "The same on shuffled labels", "Nested"]
    return [
        Notice(
            "The published procedure chooses features on everyone and then cross-validates on the"
            " same people. Only the nested column estimates how the model does on new people."
        ),
        Table(
            pd.DataFrame(rows, columns=columns),
            f"As published, the model used {counted(published['selected'], 'feature')}. Shuffled:"
            f" the mean and range of {counted(published['shuffles'], 'shuffle')}.",
        ),
    ]


def _features(folder: Path, results: Results) -> Blocks:
    blocks: Blocks = []
    fused = len(results["screening"]) > 1
    for number, screening in enumerate(results["screening"], start=1):
        text = f"Set {number} (stacking weight {screening['stacking_weight']:.2f}). " * fused
        blocks.append(text + _screening(screening))
    by_reason: dict[str, list[str]] = {}
    for column, reason in results["excluded_columns"].items():
        by_reason.setdefault(reason, []).append(column)
    if by_reason:
        rows = [(listed(columns, 30), reason) for reason, columns in by_reason.items()]
        table = pd.DataFrame(rows, columns=["Column", "Not a feature, because it"])
        blocks.append(Table(table))
    voxels = any(features["kind"] == "voxels" for features in results["features"])
    drawn = (
        "The share of the folds whose model used each voxel."
        if voxels
        else "Those features on the brain. A larger dot or a darker line has more weight."
    )
    return [
        *blocks,
        *_picture(
            folder,
            "features",
            f"Up to {SHOWN} features with the greatest weight or importance, summed over the folds,"
            " and how often each was used. They describe the model, and are not a test.",
        ),
        *_picture(folder, "brain*", drawn),
    ]


def _screening(screening: Results) -> str:
    text = f"Of {counted(screening['columns'], 'feature')}, "
    if screening["method"] != "none":
        median = round(screening["median_screened"])
        kept = (
            counted(median, "cluster mean") if screening["method"] == "clusters" else f"{median:,}"
        )
        text += f"screening kept a median of {kept} a fold, and "
    text += f"the model used a median of {screening['median_selected']:,.0f}."
    if screening["fallbacks"]:
        text += (
            f" In {screening['fallbacks']} of {screening['folds']} folds nothing passed the"
            " threshold, and the strongest stood in."
        )
    if screening["capped"]:
        text += (
            f" In {screening['capped']} of {screening['folds']} folds more passed than the limit"
            f" of {screening['keep']:,}, and the strongest were kept."
        )
    return text
