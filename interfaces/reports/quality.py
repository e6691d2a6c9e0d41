"""Quality pages: one for each subject, and one that ranks the cohort."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurosieve.interfaces.files import read_json
from neurosieve.interfaces.participants import ID_COLUMNS
from neurosieve.interfaces.reports.page import Link, Notice, Picture, Section, Table, render_page

OUTLIER_Z = 3.5
_SD_PER_MAD = 1.4826
_LEAST_SPREAD = 0.002
_SIMULATED = "Simulated data"


@dataclass(frozen=True)
class Step:
    """How one stage went for one session."""

    ids: dict[str, str]
    stage: str
    title: str
    outputs: dict[str, Any]
    problem: str

    @property
    def measures(self) -> dict[str, float]:
        return {**self.outputs.get("volumes", {}), **self.outputs.get("quality", {})}


def subject_page(participant: str, steps: Sequence[Step], simulated: bool) -> str:
    return render_page(participant, [_step_section(step) for step in steps], _SIMULATED * simulated)


def _step_section(step: Step) -> Section:
    blocks: list[Any] = [Notice(step.problem)] if step.problem else []
    blocks += step.outputs.get("notes", [])
    if step.measures:
        blocks.append(Table(pd.DataFrame(step.measures.items(), columns=["Measure", "Value"])))
    blocks += [_picture(path) for path in _paths(step.outputs.get("figures", []))]
    return Section(", ".join(filter(None, [step.title, step.ids.get("session_id")])), blocks)


def _paths(figures: Path | list[Any]) -> list[Path]:
    return [figures] if isinstance(figures, Path) else [p for item in figures for p in _paths(item)]


def _picture(path: Path) -> Picture:
    sidecar = path.with_suffix(".json")
    return Picture(path, read_json(sidecar).get("Caption", "") if sidecar.exists() else "")


def ranked_quality(steps: Sequence[Step]) -> pd.DataFrame:
    """A row per session: those with a problem first, then by their most unusual measure."""
    rows: dict[tuple[str, ...], dict[str, Any]] = {}
    for step in steps:
        row = rows.setdefault(tuple(step.ids.values()), {**step.ids, "problem": None})
        row["problem"] = row["problem"] or step.problem or None
        row |= {f"{step.stage}: {name}": value for name, value in step.measures.items()}
    table = pd.DataFrame(rows.values())
    leading = [column for column in (*ID_COLUMNS, "problem") if column in table]
    measures = table.drop(columns=leading).astype(float)
    deviation = (measures - measures.median()).abs()
    # A measure that is all but constant, such as full coverage, must not make outliers.
    spread = np.maximum(_SD_PER_MAD * deviation.median(), _LEAST_SPREAD * measures.median().abs())
    z = (deviation / spread.where(spread > 0, measures.std())).fillna(0.0).assign(none=1e-9)
    worst = pd.DataFrame({"robust_z": z.max(axis=1).round(2), "most_unusual": z.idxmax(axis=1)})
    table = pd.concat([table[leading], worst, measures], axis=1)
    order = table.assign(fine=table["problem"].isna()).sort_values(
        ["fine", "robust_z"], ascending=[True, False], kind="stable"
    )
    return table.loc[order.index]


def cohort_page(quality: pd.DataFrame, simulated: bool) -> str:
    split = quality.columns.get_loc("most_unusual") + 1
    ranking = quality.iloc[:, :split].fillna({"problem": ""})
    ranking["participant_id"] = [
        Link(name, f"../{name}.html") for name in quality["participant_id"]
    ]
    ranking["value"] = [row.get(row["most_unusual"]) for _, row in quality.iterrows()]
    measures = quality.iloc[:, split:]
    spread = pd.DataFrame(
        {
            "Measure": measures.columns,
            "Lowest": measures.min(),
            "Median": measures.median(),
            "Highest": measures.max(),
        }
    )
    lead = (
        f"{quality['problem'].notna().sum()} of {len(quality)} sessions failed or were excluded,"
        f" and {(quality['robust_z'] > OUTLIER_Z).sum()} have a measure more than {OUTLIER_Z}"
        " robust standard deviations from the median. An unusual value excludes nobody: look at"
        " the subject's page, and list those to leave out in a file for --set exclude=FILE."
    )
    sections = [
        Section("Look at these first", [lead, Table(ranking)]),
        Section("Measures", [Table(spread, "Each session's values are in quality.tsv.")]),
    ]
    return render_page("Cohort quality", sections, _SIMULATED * simulated)
