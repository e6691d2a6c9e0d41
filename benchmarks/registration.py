"""Warping SPM's tissue maps of six heads to their template, against greedy.

Both start from the same affines. Besides the overlap of grey matter, which they optimise, it gives
that of DLMUSE's anatomical labels, which neither sees.
"""

import os
from collections.abc import Callable
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
from picsl_greedy import Greedy3D

from benchmarks.data import dlmuse_labels, real_data, t1_of
from benchmarks.overlap import mean_dice
from benchmarks.pages import Rows, rounded
from benchmarks.timing import cpu_seconds, fresh
from neurosieve.methods.anat.head import find_head
from neurosieve.methods.images import Array, Image, load, read_scan
from neurosieve.methods.registration.grids import MNI_GRID, channels_of, image_of, stack, unstack
from neurosieve.methods.registration.template import build_template
from neurosieve.methods.registration.transform import Transform

HEADS = ("IXI012", "IXI079", "IXI204", "IXI357", "IXI519", "IXI646")
_SMALLEST_LABEL_VOXELS = 300


def greedy(template: Image, tissues: Image, affine: Transform) -> Transform:
    pairs = zip(unstack(template), unstack(affine.resample(tissues, template)), strict=True)
    for index, (fixed, moving) in enumerate(pairs):
        fixed.to_filename(f"fixed{index}.nii")
        moving.to_filename(f"moving{index}.nii")
    inputs = "-i fixed0.nii moving0.nii -i fixed1.nii moving1.nii"
    Greedy3D().execute(f"-threads 1 -float -V 0 -m SSD -n 100x50x20 {inputs} -o warp.nii")
    lps_to_ras = np.float32([-1, -1, 1])[:, None, None, None]
    return Transform(affine.matrix, image_of(channels_of(load("warp.nii")) * lps_to_ras, template))


def label_dice(a: Array, b: Array) -> float:
    sizes, both = (np.bincount(x.ravel(), minlength=256)[1:] for x in (np.stack([a, b]), a[a == b]))
    large = sizes > 2 * _SMALLEST_LABEL_VOXELS
    return float(np.mean(2 * both[large] / sizes[large]))


def against_greedy(work: Path) -> Rows:
    files = [[real_data(f"spm-reference/c{k}_{name}.nii.gz") for k in (1, 2)] for name in HEADS]
    tissues = [stack([load(path) for path in pair]) for pair in files]
    labels = [read_scan(dlmuse_labels(f"sub-{name}")) for name in HEADS]
    affines = [find_head(read_scan(t1_of(name))) for name in HEADS]
    os.chdir(folder := fresh(work))
    template = build_template(files, affines, MNI_GRID, folder)
    solvers: dict[str, Callable[[Image, Transform], Transform]] = {
        "Affine only": lambda _, affine: affine,
        "neurosieve": lambda image, affine: template.register(image, affine).transform,
        "picsl-greedy, 100x50x20 iterations": partial(greedy, template.image),
    }
    for name, solve in solvers.items():
        seconds, warps = cpu_seconds(partial(list, map(solve, tissues, affines)))
        grey, named = (
            [
                channels_of(w.resample(i, MNI_GRID, order))[0]
                for w, i in zip(warps, images, strict=True)
            ]
            for images, order in ((tissues, 1), (labels, 0))
        )
        anatomy = [label_dice(a.astype(int), b.astype(int)) for a, b in combinations(named, 2)]
        yield {
            "Method": name,
            "Seconds a head": "" if warps[0] is affines[0] else rounded(seconds / len(HEADS)),
            "Grey-matter Dice": f"{mean_dice(grey):.3f}",
            "Label Dice": f"{np.mean(anatomy):.3f}",
        }
