"""The embedded engines against SPM under GNU Octave, through whole runs on one core."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.data import folder_named_by, real_data
from benchmarks.overlap import dice
from benchmarks.pages import Rows, against, result, rounded
from benchmarks.spm_overlap import overlaps
from benchmarks.timing import fresh, job_seconds, neurosieve
from neurosieve.methods.images import load, voxels

HEADS = ("IXI014", "IXI034", "IXI048")


def _both_engines(name: str, dataset: str, options: Sequence[str], work: Path, out: Path) -> Rows:
    set_up = ["spm.runtime=octave", f"spm.folder={folder_named_by('NEUROSIEVE_TEST_SPM')}"]

    def run(folder: Path, *more: str) -> float:
        return neurosieve("run", real_data(dataset), folder, "--nprocs", 1, *options, *more).cpu

    run(fresh(work))  # Compiles the kernels.
    embedded, spm = run(out), run(out, "--set", f"{name}.engine=spm", *set_up)
    yield result("The embedded engine's seconds", rounded(embedded))
    yield result("SPM's", against(embedded, spm))
    ours, theirs = (
        pd.read_table(out / f"group/features/{stem}.tsv").select_dtypes("number")
        for stem in (name, f"{name}-spm")
    )
    kinds = ours.columns.groupby(ours.columns.str.split("_").str[0])
    yield result(
        "The engines' features correlate, in the worst subject, at",
        ", ".join(
            f"{kind} {ours[columns].corrwith(theirs[columns], axis=1).min():.2f}"
            for kind, columns in kinds.items()
        ),
    )


def rest(work: Path) -> Rows:
    options = ["--study", "rest-rfe-rf", "--task-id", "oneback"]
    yield from _both_engines("rest", "studyforrest-t1-bold", options, work, fresh(work))


def vbm(work: Path) -> Rows:
    options, out = ["--study", "vbm-svm-rfe", "--participant-label", *HEADS], fresh(work)
    yield from _both_engines("vbm", "ixi-t1-2mm", options, work, out)
    for stage in ("segment-spm", "vbm-template-spm", "vbm-warp-spm"):
        seconds = np.median(job_seconds(out, stage))
        yield result(f"Seconds a job of `{stage}`", rounded(seconds))
    for head in HEADS:
        ours, theirs = (
            voxels(load(out / f"sub-{head}/anat/sub-{head}_label-GM{engine}_probseg.nii.gz"))
            for engine in ("", "_desc-spm")
        )
        yield {
            "Head": head,
            "The engines' grey-matter Dice": f"{dice(ours, theirs):.2f}",
            "Embedded volume against SPM's": f"{ours.sum() / theirs.sum() - 1:+.1%}",
        }
    yield from overlaps(out)
