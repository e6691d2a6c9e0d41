"""What the nodes for maps and for tables share: the groups, the symptoms and the page."""

import logging
from pathlib import Path
from typing import Any

import pandas as pd
from nipype.interfaces.base import File, SimpleInterface, TraitedSpec, traits

from neurosieve.interfaces.files import write_json, write_text
from neurosieve.interfaces.reports.page import Notice, Picture, Section, Table, render_page
from neurosieve.interfaces.reports.stored import save_sections
from neurosieve.interfaces.stats.figures import save_scatter
from neurosieve.interfaces.stats.groups import Comparison, Groups, load_groups
from neurosieve.interfaces.tables import write_table
from neurosieve.methods.errors import InputError
from neurosieve.methods.stats.settings import StatsSettings
from neurosieve.methods.stats.tables import adjusted_pair, demographics, partial_correlations

FORMAT_VERSION = 1
ROWS_SHOWN = 25

Blocks = list[Any]


class FindingsInputs(TraitedSpec):
    features = File(exists=True, mandatory=True, desc="a saved feature set")
    participants = File(exists=True, mandatory=True)
    comparison = traits.Instance(Comparison, mandatory=True)
    settings = traits.Instance(StatsSettings, mandatory=True)
    title = traits.Str(mandatory=True)
    method = traits.Str(usedefault=True, desc="how the tests were made, for the page")
    demographics = traits.Bool(False, usedefault=True, desc="whether to describe the groups first")
    atlas = traits.Instance(Path, desc="in MNI space")
    output_dir = traits.Instance(Path, mandatory=True)


class SectionsOutputs(TraitedSpec):
    sections = File(exists=True, desc="stored report sections")


class _FindingsOutputs(SectionsOutputs):
    summary = File(exists=True, desc="statistics.json")


class Findings(SimpleInterface):
    """Compares groups, and correlates what differs with symptom scores."""

    input_spec = FindingsInputs
    output_spec = _FindingsOutputs

    def _test(self, groups: Groups, scratch: Path) -> tuple[Blocks, pd.DataFrame, dict[str, Any]]:
        """Write the results; give their blocks, each finding's values by person, and a summary."""
        raise NotImplementedError

    def _run_interface(self, runtime: Any) -> Any:
        inputs, folder, scratch = self.inputs, self.inputs.output_dir, Path(runtime.cwd)
        groups = load_groups(inputs.features, inputs.participants, inputs.comparison, scratch)
        scores = groups.symptoms(inputs.settings.symptoms)
        summary = {
            "format_version": FORMAT_VERSION,
            "description": groups.describe(),
            "participants": groups.features.rows["participant_id"].tolist(),
            "covariates": list(groups.covariates),
            "settings": inputs.settings.model_dump(mode="json"),
        }
        try:
            summary["dof"] = [groups.design.effect_dof, groups.design.dof]
        except InputError as error:
            # The study's classifiers may still stand, so their report must still be written.
            logging.getLogger("neurosieve").warning("%s: not tested. %s", inputs.title, error)
            summary["not_tested"] = str(error)
            blocks: Blocks = [Notice(f"Not tested. {error}")]
        else:
            tested, found, details = self._test(groups, scratch)
            summary |= details
            blocks = [f"{groups.describe()} {inputs.method}", *tested]
            blocks += _correlations(folder, groups, found, scores, inputs.settings.alpha)
        own_page, study_page = [Section(inputs.title, blocks)], [Section(inputs.title, blocks)]
        if inputs.demographics and not groups.continuous:
            own_page[:0], study_page[:0] = _demographics(folder, groups, list(scores))
        write_text(folder / "report.html", render_page(inputs.title, own_page))
        self._results["summary"] = str(write_json(folder / "statistics.json", summary))
        self._results["sections"] = str(save_sections(folder / "sections.json", study_page))
        return runtime


def first_rows(table: pd.DataFrame, caption: str, file: str, shown: int = ROWS_SHOWN) -> Table:
    if len(table) > shown:
        caption += f" The first {shown} of {len(table):,} rows; {file} has them all."
    return Table(table.head(shown), caption)


def _demographics(
    folder: Path, groups: Groups, scores: list[str]
) -> tuple[list[Section], list[Section]]:
    """The whole table, and what it adds to the classifier's account of two groups."""
    rows = groups.features.rows
    usual = [name for name in ("age", "sex", "education") if name in rows]
    columns = list(dict.fromkeys([*usual, *groups.covariates, *scores]))
    if not columns:
        return [], []
    table = demographics(rows, groups.target, columns)
    write_table(folder / "demographics.tsv", table)
    whole = [Section("The groups", [Table(table, "Mean (standard deviation), or counts.")])]
    if groups.target.nunique() > 2:
        return whole, whole
    rated = Table(table[table["variable"].isin(scores)], "Mean (standard deviation).")
    return whole, [Section("Symptom scores", [rated])] if scores else []


def _correlations(
    folder: Path, groups: Groups, found: pd.DataFrame, scores: pd.DataFrame, alpha: float
) -> Blocks:
    # The target is a covariate too: constant among one group of patients, it matters for several.
    covariates = pd.concat([groups.covariates, groups.target], axis=1)
    table = partial_correlations(found, scores, covariates)
    table = table.dropna(subset="p").sort_values("p", kind="stable")
    if table.empty:
        return []
    write_table(folder / "correlations.tsv", table)
    among = "" if groups.continuous else f", without the {groups.target.cat.categories[0]} group"
    caption = (
        f"Partial correlations of the findings with symptom scores{among}; q is the false discovery"
        " rate over all pairs. The same people gave the findings, so these are descriptive."
    )
    shown = first_rows(table, caption, "correlations.tsv")
    if (drawn := table[table["q"] <= alpha].head(3)).empty:
        return ["No finding correlates significantly with a symptom score.", shown]
    points = [
        adjusted_pair(found[row.feature], scores[row.score], covariates)
        for row in drawn.itertuples()
    ]
    scatter = save_scatter(folder / "figures/correlations.png", drawn, points)
    return [shown, Picture(scatter, "Significant correlations, with both axes adjusted.")]
