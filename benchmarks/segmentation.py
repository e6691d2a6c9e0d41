"""Segmentation against SPM12's, and the time and memory of a subject's whole T1 route."""

from pathlib import Path
from resource import RUSAGE_SELF, getrusage
from tempfile import TemporaryDirectory

from benchmarks.data import real_data, t1_of
from benchmarks.overlap import dice
from benchmarks.pages import Row, Rows, rounded
from benchmarks.timing import cpu_seconds, in_new_process
from neurosieve.interfaces.anat.morphometry import NormaliseTissues
from neurosieve.interfaces.anat.tissues import Segment
from neurosieve.methods.anat.segmentation import segment
from neurosieve.methods.anat.settings import SegmentationSettings
from neurosieve.methods.images import load, read_scan, voxels

_LABELS = {"ch2": "Colin27, 1 mm", "uih01": "UIH, 1 mm"}


def _compare(name: str) -> Row:
    seconds, found = cpu_seconds(lambda: segment(read_scan(t1_of(name))))
    row: Row = {"Head": _LABELS.get(name, name), "Seconds": rounded(seconds)}
    for index, tissue in enumerate(("GM", "WM")):
        ours = voxels(found.tissues)[..., index]
        theirs = voxels(load(real_data(f"spm-reference/c{index + 1}_{name}.nii.gz")))
        row[f"{tissue} Dice"] = f"{dice(ours, theirs):.3f}"
        row[f"{tissue} volume"] = f"{ours.sum() / theirs.sum() - 1:+.1%}"
    return row


def against_spm(work: Path) -> Rows:
    segment(read_scan(t1_of("IXI012")))  # Loads the kernels and the priors.
    for path in sorted(real_data("spm-reference").glob("c1_*")):
        yield _compare(path.name.removeprefix("c1_").removesuffix(".nii.gz"))


def segment_and_warp(scan: Path) -> None:
    """From a file to smoothed, modulated maps on disk."""
    with TemporaryDirectory() as folder:
        files = Segment(t1w=scan, settings=SegmentationSettings()).run(cwd=folder).outputs
        warp = NormaliseTissues(
            t1w=scan, gm=files.gm, wm=files.wm, mni_to_native=files.mni_to_native, fwhm=8
        )
        warp.run(cwd=folder)


def _cost(scan: Path) -> Row:
    seconds, _ = cpu_seconds(lambda: segment_and_warp(scan))
    gib = getrusage(RUSAGE_SELF).ru_maxrss / 2**20
    return {"Seconds": rounded(seconds), "Peak memory": f"{gib:.2f} GiB"}


def route(work: Path) -> Rows:
    heads = {"IXI012": "2 mm", "ch2": "1 mm", "studyforrest": "0.7 mm, 274 x 384 x 384"}
    in_new_process(_cost, t1_of("IXI012"))  # Compiles the kernels.
    for name, size in heads.items():
        yield {"Head": size} | in_new_process(_cost, t1_of(name))
