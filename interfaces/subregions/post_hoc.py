"""Post-hoc tests of the features that the study's classifier weighs most."""

import textwrap
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from nipype.interfaces.base import File, traits

from neurosieve.interfaces.reports.page import Notice, Picture, Table
from neurosieve.interfaces.stats.findings import Blocks, Findings, FindingsInputs
from neurosieve.interfaces.stats.groups import Groups
from neurosieve.interfaces.tables import read_written_table, write_table
from neurosieve.methods.stats.tables import compare_columns
from neurosieve.methods.subregions.post_hoc import choose_subtype, compare_subtypes, correlations
from neurosieve.methods.subregions.settings import PostHocSettings

DESCRIPTIVE = (
    "These features were selected for separating these same people, so their p-values are"
    " descriptive: they overstate the evidence, and FDR correction does not undo that."
)


class _Inputs(FindingsInputs):
    results = File(exists=True, mandatory=True, desc="the classifier's results.json")
    post_hoc = traits.Instance(PostHocSettings, mandatory=True)


class PostHoc(Findings):
    """Writes `groups.tsv`, and where the columns exist `demographic_correlations.tsv` and
    `subtypes.tsv`."""

    input_spec = _Inputs

    def _test(self, groups: Groups, scratch: Path) -> tuple[Blocks, pd.DataFrame, dict[str, Any]]:
        folder, names = self.inputs.output_dir, list(groups.features.names)
        ranking = Path(self.inputs.results).parent / "tables" / "features.tsv"
        weights = read_written_table(ranking, text=("feature",))
        used = weights[(weights["selected"] > 0) & weights["feature"].isin(names)]
        heaviest = used.head(self.inputs.post_hoc.features)
        features = pd.DataFrame(groups.features.values, columns=names)[heaviest["feature"]]
        table = compare_columns(features, groups.target, groups.covariates)
        table.insert(1, "cumulative_weight", heaviest["weight"].to_numpy())
        write_table(folder / "groups.tsv", table)
        boxes = _save_boxes(folder / "figures" / "groups.png", features, groups.target, table["q"])
        patients = groups.target.cat.codes > 0
        blocks = [
            Notice(DESCRIPTIVE),
            Table(table, "By weight. Means are in mm³, and not adjusted."),
            Picture(boxes, "Each person's volume, before adjustment."),
            *self._within(features[patients], groups.features.rows[patients]),
        ]
        return blocks, features, {"features": list(features), "caution": DESCRIPTIVE}

    def _within(self, features: pd.DataFrame, patients: pd.DataFrame) -> Blocks:
        folder, settings = self.inputs.output_dir, self.inputs.post_hoc
        among = f"Among the {len(patients)} of the positive group"
        blocks: Blocks = []
        if len(table := correlations(features, patients, settings.correlate_with)):
            write_table(folder / "demographic_correlations.tsv", table)
            blocks.append(Table(table, f"{among}: Pearson's r; q is the FDR over all pairs."))
        subtypes = patients.get(settings.subtype_column)
        if subtypes is None or subtypes.isna().all():
            return [
                *blocks,
                f"No subtypes were compared: {settings.subtype_column!r} is not given.",
            ]
        chosen = choose_subtype(subtypes, settings.subtype)
        if (table := compare_subtypes(features, subtypes, chosen)).empty:
            return [*blocks, f"Too few people are, or are not, {chosen} to compare subtypes."]
        write_table(folder / "subtypes.tsv", table)
        return [*blocks, Table(table, f"{among}: t-tests of {chosen} against the other subtypes.")]


def _save_boxes(path: Path, features: pd.DataFrame, groups: pd.Series, q: pd.Series) -> Path:
    rows = -(-features.shape[1] // 4)
    figure = Figure(figsize=(11, 2.7 * rows), layout="constrained")
    jitter = np.random.default_rng(0).uniform(-0.15, 0.15, len(groups))
    levels = groups.cat.categories
    for index, (name, values) in enumerate(features.items()):
        axes = figure.add_subplot(rows, 4, index + 1)
        boxes = [values[groups == level].dropna() for level in levels]
        axes.boxplot(boxes, widths=0.5, showfliers=False, medianprops={"color": "black"})
        axes.plot(groups.cat.codes + 1 + jitter, values, ".", color="#1f4e79", alpha=0.5)
        axes.set_xticks(range(1, len(levels) + 1), levels, parse_math=False)
        title = textwrap.fill(str(name).replace("_", " "), 32)
        axes.set_title(f"{title}\nq = {q.iloc[index]:.2g}", fontsize=9, parse_math=False)
        axes.set_ylabel("mm³" if index % 4 == 0 else "")
        axes.spines[["top", "right"]].set_visible(False)
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=90)
    return path
