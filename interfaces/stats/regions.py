"""Group differences in a table of regions or other named features."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurosieve.interfaces.reports.page import Picture
from neurosieve.interfaces.stats.figures import StatisticalMap, save_effects
from neurosieve.interfaces.stats.findings import ROWS_SHOWN, Blocks, Findings, first_rows
from neurosieve.interfaces.stats.groups import Groups
from neurosieve.interfaces.stats.maps import slice_pictures, write_statistic
from neurosieve.interfaces.tables import write_table
from neurosieve.methods.atlas import read_atlas
from neurosieve.methods.errors import InputError
from neurosieve.methods.images import new_image
from neurosieve.methods.stats.tables import compare_columns

_FEWEST_ROWS = 10


class GroupTable(Findings):
    """Writes `features.tsv`, a test of each feature under FDR, and maps if there is an atlas."""

    def _test(self, groups: Groups, scratch: Path) -> tuple[Blocks, pd.DataFrame, dict[str, Any]]:
        folder, alpha = self.inputs.output_dir, self.inputs.settings.alpha
        if groups.features.kind != "table":
            raise InputError(f"{Path(self.inputs.features).name} is not a table of features.")
        features = pd.DataFrame(groups.features.values, columns=list(groups.features.names))
        table = compare_columns(features, groups.target, groups.covariates)
        table = table.sort_values("p", kind="stable")
        write_table(folder / "features.tsv", table)
        tested, significant = table.dropna(subset="p"), table[table["q"] <= alpha]
        statistic = groups.design.statistic
        shown = int(np.clip(len(significant), _FEWEST_ROWS, ROWS_SHOWN))
        readable = tested.rename(columns=lambda name: name.replace("mean_", "mean, ", 1))
        caption = "By p-value; q is the false discovery rate."
        caption += "" if groups.continuous else " Means are not adjusted."
        blocks: Blocks = [
            _verdict(significant, len(tested), groups),
            first_rows(readable, caption, "features.tsv", shown),
        ]
        if self.inputs.atlas:
            blocks += slice_pictures(folder, self._write_maps(tested, groups), statistic)
        elif len(tested):
            bars = folder / "figures/effects.png"
            save_effects(bars, tested.head(ROWS_SHOWN), statistic, alpha)
            blocks.append(Picture(bars, "The strongest effects. Dark bars are significant."))
        summary = {"statistic": statistic, "tested": len(tested), "significant": len(significant)}
        return blocks, features[significant["feature"]], summary

    def _write_maps(self, table: pd.DataFrame, groups: Groups) -> dict[str, StatisticalMap]:
        atlas = read_atlas(self.inputs.atlas)
        labels = np.maximum(atlas.labels_on(atlas.image), 0)
        label_of = {name: label for label, name in atlas.regions.items()}
        parts = table["feature"].str.extract(r"^([A-Za-z0-9]+)_(.+)$")
        table = table.assign(channel=parts[0], label=parts[1].map(label_of)).dropna(subset="label")
        maps = {}
        for channel, rows in table.groupby("channel"):
            by_label = np.zeros((2, max(atlas.regions) + 1), dtype=np.float32)
            by_label[:, rows["label"].astype(int)] = (
                rows[groups.design.statistic],
                rows["q"] <= self.inputs.settings.alpha,
            )
            values, significant = (new_image(one[labels], atlas.image.affine) for one in by_label)
            maps[channel] = write_statistic(
                self.inputs.output_dir, channel, values, significant, groups
            )
        return maps


def _verdict(significant: pd.DataFrame, tested: int, groups: Groups) -> str:
    if significant.empty:
        return f"No feature is significant, of {tested:,} tested."
    top, statistic = significant.iloc[0], groups.design.statistic
    count = (
        f"One feature is significant, of {tested:,} tested:"
        if len(significant) == 1
        else f"{len(significant):,} features are significant, of {tested:,} tested. The strongest:"
    )
    return (
        f"{count} {top['feature']} {groups.effect(top[statistic])}"
        f" ({statistic} = {top[statistic]:.1f}, q = {top['q']:.2g})."
    )
