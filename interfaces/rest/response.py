"""Nodes that tabulate reduction rates, and sum up how well they were predicted."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from nipype.interfaces.base import File, SimpleInterface, TraitedSpec, isdefined, traits
from scipy import stats

from neurosieve.interfaces.learning.figures import save_predicted
from neurosieve.interfaces.learning.reading import read_predictions, read_results
from neurosieve.interfaces.participants import id_key, match_rows, read_participants
from neurosieve.interfaces.reports.page import Notice, Picture, Section, Table
from neurosieve.interfaces.reports.stored import save_sections
from neurosieve.interfaces.stats.findings import SectionsOutputs
from neurosieve.interfaces.storage import load_features, save_features
from neurosieve.interfaces.tables import read_written_table, write_table
from neurosieve.methods.errors import InputError, listed
from neurosieve.methods.features import FeatureSet
from neurosieve.methods.rest.response import FLOORS
from neurosieve.methods.rest.settings import ResponseSettings


class _TableInputs(TraitedSpec):
    rows = traits.List(traits.Dict, mandatory=True, desc="each session's IDs, visit and scores")
    participants = File(exists=True)
    scans = File(exists=True, mandatory=True, desc="the sessions' feature set")
    visits = traits.List(traits.Str, desc="`baseline`, and `follow_up`: whose scans to pick out")
    output_dir = traits.Instance(Path, mandatory=True)


class _TableOutputs(TraitedSpec):
    participants = File(exists=True)
    features = File(exists=True)


class ResponseTable(SimpleInterface):
    """The participants' columns with the reduction rates; and the features of `visits`."""

    input_spec = _TableInputs
    output_spec = _TableOutputs

    def _run_interface(self, runtime: Any) -> Any:
        table, folder = pd.DataFrame(self.inputs.rows), self.inputs.output_dir
        if isdefined(self.inputs.participants):
            people = read_participants(self.inputs.participants)
            known = people.reindex(match_rows(table, people)).reset_index(drop=True)
            table = table.join(known.drop(columns=[*table, "session_id"], errors="ignore"))
        path = write_table(folder / "reduction_rates.tsv", table)
        self._results["participants"] = str(path)
        if self.inputs.visits:
            picked = _picked(load_features(self.inputs.scans), table, self.inputs.visits)
            self._results["features"] = str(save_features(picked, folder / "scans"))
        return runtime


def _picked(scans: FeatureSet, table: pd.DataFrame, visits: list[str]) -> FeatureSet:
    visit = table["visit"].to_numpy()[match_rows(scans.rows, table)]
    if visits == ["baseline"]:
        return scans.take(np.flatnonzero(visit == "baseline"))
    people = scans.rows["participant_id"].map(id_key)
    rows = pd.DataFrame({"person": people, "row": range(len(people))})
    pairs = rows[visit == "baseline"].merge(rows[visit == "follow_up"], on="person")
    if pairs.empty:
        raise InputError("Nobody has usable scans from both before and after treatment.")
    before, after = scans.take(pairs["row_x"].to_numpy()), scans.take(pairs["row_y"].to_numpy())
    names = tuple(prefix + name for prefix in ("before_", "after_") for name in scans.names)
    return replace(before, values=np.hstack([before.values, after.values]), names=names)


class _FindingsInputs(TraitedSpec):
    participants = File(exists=True, mandatory=True, desc="the table of reduction rates")
    results = traits.Dict(traits.Str, File(exists=True), mandatory=True, desc="by scale")
    visits = traits.List(traits.Str, mandatory=True)
    settings = traits.Instance(ResponseSettings, mandatory=True)
    output_dir = traits.Instance(Path, mandatory=True)


class ResponseFindings(SimpleInterface):
    """The change in each score, and what the scans add to a clinical model of it."""

    input_spec = _FindingsInputs
    output_spec = SectionsOutputs

    def _run_interface(self, runtime: Any) -> Any:
        folder, table = self.inputs.output_dir, read_written_table(self.inputs.participants)
        results = {scale: Path(path).parent for scale, path in self.inputs.results.items()}
        change = pd.DataFrame([_paired_test(table, scale) for scale in results])
        gains = pd.DataFrame([_gain(scale, read_results(path)) for scale, path in results.items()])
        write_table(folder / "paired_tests.tsv", change)
        write_table(folder / "gains.tsv", gains)
        blocks: list[Any] = [
            *self._explanation(table, list(results)),
            Table(change, "Mean (SD) scores before and after treatment, with the paired t-test."),
            Table(
                _for_reading(gains),
                "Out-of-fold R². Reduction rates depend on baseline severity, so what counts is the"
                " gain: the clinical model with the scans, less the clinical model (baseline score"
                " and clinical covariates) alone, with its 95% interval.",
            ),
        ]
        for scale, result in results.items():
            name = f"reduction rate, PANSS {scale}"
            save_predicted(picture := folder / f"{scale}.png", read_predictions(result), name)
            blocks.append(Picture(picture, f"The {name}: out of fold, from the scans alone."))
        sections = save_sections(folder / "sections.json", [Section("Treatment response", blocks)])
        self._results["sections"] = str(sections)
        return runtime

    def _explanation(self, table: pd.DataFrame, scales: list[str]) -> list[str | Notice]:
        settings, (first, last) = self.inputs.settings, self.inputs.visits
        floors = listed(f"{FLOORS[scale]} for {scale}" for scale in scales)
        denominator = f"({first} - floor), with {floors}" if settings.subtract_floor else first
        blocks: list[str | Notice] = [f"The reduction rate is ({first} - {last}) / {denominator}."]
        if settings.scans == "both":
            blocks.append(
                Notice(
                    "Association, not prediction: these models also use the scans taken after"
                    " treatment, when the outcome was already known."
                )
            )
        for scale in scales:
            undefined = table[f"baseline_{scale}"].notna() & table[f"rr_{scale}"].isna()
            if undefined.any():
                people = ", ".join(table["participant_id"][undefined])
                blocks.append(Notice(f"No {scale} rate, as the denominator is zero: {people}."))
        return blocks


def _paired_test(table: pd.DataFrame, scale: str) -> dict[str, Any]:
    scored = table.dropna(subset=f"baseline_{scale}")
    before, after, rate = (scored[f"{name}_{scale}"] for name in ("baseline", "follow_up", "rr"))
    test = stats.ttest_rel(before, after)
    return {
        "scale": scale,
        "n": len(scored),
        "before": f"{before.mean():.1f} ({before.std():.1f})",
        "after": f"{after.mean():.1f} ({after.std():.1f})",
        "mean rate": rate.mean(),
        "t": test.statistic,
        "p": test.pvalue,
    }


def _for_reading(gains: pd.DataFrame) -> pd.DataFrame:
    text = gains.set_index(["scale", "n"]).map("{:z.2f}".format)
    text["gain"] += " [" + text.pop("gain from") + ", " + text.pop("gain to") + "]"
    return text.reset_index()


def _gain(scale: str, results: dict[str, Any]) -> dict[str, Any]:
    clinical = results["baselines"]["columns"]
    low, high = clinical["gain"]["interval"]
    return {
        "scale": scale,
        "n": results["n"],
        "scans": results["metrics"]["r2"],
        "clinical": clinical["metrics"]["r2"],
        "clinical and scans": clinical["with_features"]["metrics"]["r2"],
        "gain": clinical["gain"]["value"],
        "gain from": low,
        "gain to": high,
    }
