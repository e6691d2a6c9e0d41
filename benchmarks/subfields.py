"""The embedded subregion engine: agreement with DLMUSE, planted truth, and cost."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.data import dlmuse_labels, real_data
from benchmarks.overlap import dice
from benchmarks.pages import Rows, result, rounded, span
from benchmarks.timing import fresh, job_seconds, neurosieve
from neurosieve.interfaces.storage import read_session_features
from neurosieve.methods.anat.segmentation import segment
from neurosieve.methods.images import load, voxel_ml, voxels
from neurosieve.methods.simulation.head import Atrophy, Head
from neurosieve.methods.subregions.atlas import SubregionAtlas
from neurosieve.methods.subregions.segmentation import segment_subregions
from neurosieve.methods.subregions.sources import juelich_atlas

DLMUSE = {
    "left_Hippocampus": 48,
    "right_Hippocampus": 47,
    "left_Amygdala": 32,
    "right_Amygdala": 31,
}
MISLABELLED = "sub-IXI438"
"""DLMUSE calls most of this left hippocampus right."""
SEEDS = range(101, 107)


def agreement(out: Path, person: str) -> list[dict[str, object]]:
    reference = load(dlmuse_labels(person))
    stem = f"{out}/{person}/anat/{person}_seg-Juelich"
    labels, names = voxels(load(f"{stem}_dseg.nii.gz")), pd.read_csv(f"{stem}_dseg.tsv", sep="\t")
    volumes = read_session_features(f"{stem}_features.tsv")
    rows = []
    for whole, code in DLMUSE.items():
        ours = np.isin(labels, names["index"][names["name"].str.startswith(whole)])
        theirs = voxels(reference) == code
        side, structure = whole.split("_")
        rows.append(
            {
                "person": person,
                "side": side,
                "structure": structure,
                "dice": dice(ours, theirs),
                "ours": volumes[whole],
                "theirs": 1000 * voxel_ml(reference) * theirs.sum(),
            }
        )
    return rows


def against_dlmuse(work: Path) -> Rows:
    root, out = real_data("ixi-t1-2mm"), fresh(work)
    # The engine was tuned on the first, third, fifth... head.
    people = sorted(folder.name for folder in root.glob("sub-*"))[1::2]
    options = ["--study", "subfields-sbe-svm", "--nprocs", "1", "--participant-label", *people]
    neurosieve("run", root, out, "participant", *options)
    table = pd.DataFrame(row for person in people for row in agreement(out, person))
    for structure, rows in table.groupby("structure", sort=False):
        both = rows.groupby("person")[["ours", "theirs"]].sum()
        yield {
            "Structure": structure,
            "Mean Dice": f"{rows['dice'].mean():.3f}",
            "Volume r, both sides together": f"{both['ours'].corr(both['theirs']):.3f}",
            "Left, right": _r_by_side(rows),
            f"The same without {MISLABELLED[4:]}": _r_by_side(rows[rows["person"] != MISLABELLED]),
            "Volume over DLMUSE's": f"{both['ours'].sum() / both['theirs'].sum():.2f}",
        }
    quality = pd.read_table(out / "group/quality.tsv")
    yield result("Heads excluded", f"{quality['problem'].notna().sum()} of {len(people)}")
    yield result("Registration scores", span(quality["subfields: registration_score"]))
    for stage in ("segment", "subfields"):
        seconds = np.median(job_seconds(out, stage))
        yield result(f"Median seconds of the stage `{stage}`", rounded(seconds))


def _r_by_side(rows: pd.DataFrame) -> str:
    return ", ".join(f"{one['ours'].corr(one['theirs']):.2f}" for _, one in rows.groupby("side"))


def _volumes(head: Head, voxel_mm: float, atlas: SubregionAtlas) -> pd.Series:
    route = segment(head.t1(voxel_mm))
    found = segment_subregions(route.corrected, route.tissues, route.mni_to_native, atlas)
    return pd.Series(found.volumes)


def planted(work: Path) -> Rows:
    atlas = juelich_atlas()
    for voxel_mm in (1.0, 2.0):
        losses: dict[str, list[float]] = {"Hippocampus": [], "Amygdala": []}
        opposite, rescans = [], []
        for seed in SEEDS:
            head = Head(seed)
            side, other = ("left", "right") if seed % 2 else ("right", "left")
            before = _volumes(head, voxel_mm, atlas)
            again = _volumes(head.rescan(), voxel_mm, atlas)
            rescans.append((again / before - 1).filter(regex="^(left|right)_.*_").abs().median())
            for visit, structure in enumerate(losses, start=2):
                patient = replace(head.rescan(visit), atrophy=(Atrophy(structure, side, 0.1),))
                loss = 1 - _volumes(patient, voxel_mm, atlas) / before
                losses[structure].append(loss[f"{side}_{structure}"])
                opposite.append(abs(loss[f"{other}_{structure}"]))
        yield {
            "Voxels": f"{voxel_mm:g} mm",
            **{
                f"10% loss of one {name.lower()}": f"{np.mean(found):.1%} ({span(found, '.1%')})"
                for name, found in losses.items()
            },
            "Largest change on the other side": f"{max(opposite):.1%}",
            "A rescan changes the median subregion by": f"{np.mean(rescans):.1%}",
        }
