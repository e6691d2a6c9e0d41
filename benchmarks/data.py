"""The real data and the outside programs that benchmarks need."""

import os
from pathlib import Path


class Unavailable(Exception):
    """This machine lacks what a benchmark needs."""


def folder_named_by(variable: str) -> Path:
    if not (folder := os.environ.get(variable)):
        raise Unavailable(f"it needs the folder that {variable} names.")
    return Path(folder).resolve()


def real_data(name: str) -> Path:
    return folder_named_by("NEUROSIEVE_TEST_DATA") / name


def t1_of(name: str) -> Path:
    others = {
        "ch2": "spm-reference/ch2.nii.gz",
        "uih01": "uih-t1-dwi/sub-01/anat/sub-01_T1w.nii.gz",
        "studyforrest": "studyforrest-t1-bold/sub-02/anat/sub-02_T1w.nii.gz",
    }
    return real_data(others.get(name, f"ixi-t1-2mm/sub-{name}/anat/sub-{name}_T1w.nii.gz"))


def dlmuse_labels(person: str) -> Path:
    return real_data(f"ixi-t1-2mm/derivatives/dlmuse/{person}/anat/{person}_dseg.nii.gz")
