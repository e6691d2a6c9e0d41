"""The VBM study on 80 real heads: what it finds, and how often it errs on shuffled labels."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from benchmarks.data import dlmuse_labels, real_data
from benchmarks.overlap import dice
from benchmarks.pages import Rows, result, rounded, span
from benchmarks.timing import job_seconds, neurosieve
from neurosieve.interfaces.files import read_json
from neurosieve.interfaces.participants import join_participants, read_participants
from neurosieve.interfaces.storage import load_features
from neurosieve.methods.images import load, voxels
from neurosieve.methods.stats.clusters import Lattice
from neurosieve.methods.stats.design import encode_covariates, make_design
from neurosieve.methods.stats.inference import cluster_threshold, infer_maps, permutation_p
from neurosieve.methods.stats.permutation import draw_orders, nuisance_residuals, null_maps
from neurosieve.methods.stats.settings import StatsSettings

SHUFFLES = 1000
_ANALYSES = {
    "": "SVM-RFE on AAL volumes (the main result)",
    "clusters-svm": "SVM on significant clusters",
    "clusters-svm-rfe": "SVM-RFE on significant clusters",
    "parcels-svm": "SVM on significant parcels",
    "parcels-svm-rfe": "SVM-RFE on significant parcels",
}


def _run(work: Path) -> Path:
    """Both benchmarks read one run; the second finds it up to date."""
    contrast = ("--target", "age_group", "--positive", "older", "--covariates", "sex")
    neurosieve("run", real_data("ixi-t1-2mm"), work / "ixi", "--study", "vbm-svm-rfe", *contrast)
    return work / "ixi"


def _brain_dice(out: Path, person: str) -> float:
    gm, wm = (
        voxels(load(out / person / f"anat/{person}_label-{tissue}_probseg.nii.gz"))
        for tissue in ("GM", "WM")
    )
    return dice(gm + wm, voxels(load(dlmuse_labels(person))))


def _megabytes(folder: Path, pattern: str) -> float:
    return sum(path.stat().st_size for path in folder.glob(pattern) if path.is_file()) / 1e6


def cohort(work: Path) -> Rows:
    out = _run(work)
    people, volumes, quality = (
        pd.read_table(path, index_col="participant_id")
        for path in (
            real_data("ixi-t1-2mm/participants.tsv"),
            out / "group/volumes.tsv",
            out / "group/quality.tsv",
        )
    )
    quality.columns = quality.columns.str.rpartition(": ").get_level_values(2)
    minutes = sum(job_seconds(out)) / 60
    fraction = volumes["gm_ml"] / volumes[["gm_ml", "wm_ml", "csf_ml"]].sum(axis=1)
    overlaps = [_brain_dice(out, person) for person in quality.index]
    own = _megabytes(out, "sub-*/**/*") + _megabytes(out, "sub-*.html")
    shared = _megabytes(out, "group/features/*")
    yield result("Heads that finish", f"{quality['problem'].isna().sum()} of {len(people)}")
    yield result("CPU minutes of all jobs, analyses included", rounded(minutes))
    yield result(
        "Disk a person: their own files; their share of the feature sets",
        f"{rounded(own / len(people))} MB; {rounded(shared / len(people))} MB",
    )
    yield result("Grey-matter fraction against age", f"r = {fraction.corr(people['age']):.2f}")
    yield result("Least Jacobian determinant", f"{quality['min_jacobian'].min():.2f}")
    yield result("Modulated over native volume", span(quality["volume_kept"], ".3f"))
    for score in ("segmentation_score", "template_score"):
        yield result(f"`{score}`", span(quality[score]))
    yield result(
        "Brain Dice against DLMUSE, whose labels include the ventricles",
        f"Median {np.median(overlaps):.2f}, least {min(overlaps):.2f}",
    )
    for folder, label in _ANALYSES.items():
        found = read_json(out / "group/vbm-svm-rfe" / folder / "results.json")
        low, high = found["intervals"]["accuracy"]
        yield {
            "Older against younger": label,
            "Nested accuracy": f"{found['metrics']['accuracy']:.3f} [{low:.2f}, {high:.2f}]",
            "AUC": f"{found['metrics']['auc']:.2f}",
        }


def familywise_error(work: Path) -> Rows:
    """With 19 permutations, p = 0.05 exactly when the observed map beats them all.

    The residuals depend only on the covariates, so the shuffles share them. They also share the
    cluster sizes of GRF and AlphaSim, since shuffled labels hardly change the smoothness.
    """
    maps = load_features(_run(work) / "group/features/vbm-maps.npy")
    maps = join_participants(maps, read_participants(real_data("ixi-t1-2mm/participants.tsv")))[0]
    values, layout, n = maps.values, maps.layout, len(maps.rows)
    assert layout is not None
    covariates = encode_covariates(maps.rows[["age", "sex", "tbv_ml"]], n)
    rng = np.random.default_rng(0)
    labels = [rng.permutation(np.arange(n) % 2) for _ in range(SHUFFLES)]
    first = make_design(labels[0], covariates)
    smallest = {
        (name, channel): noise.min_voxels
        for name in ("grf", "alphasim")
        for channel, noise in infer_maps(
            values, layout, first, StatsSettings(correction=name)
        ).noise.items()
    }
    residuals, lattice = nuisance_residuals(values, first), Lattice(layout.masks)
    settings = StatsSettings(permutations=19)
    errors: Counter[tuple[str, str]] = Counter()
    for shuffle, shuffled in enumerate(labels, start=1):
        design = make_design(shuffled, covariates)
        height = next(null_maps(residuals, design, np.arange(n)[None]))
        orders = draw_orders(n, settings.permutations, seed=shuffle)
        p = permutation_p(height, residuals, design, orders, lattice, settings)
        errors["permutation", "both tissues together"] += p.min() <= settings.alpha
        found = lattice.above(height, cluster_threshold(design, settings))
        size = found.paint(found.size, 0, len(height))
        for (name, channel), least in smallest.items():
            columns = layout.columns(layout.channels.index(channel))
            errors[name, channel] += size[columns].max() >= least
    for (name, channel), count in errors.items():
        low, high = binomtest(int(count), SHUFFLES).proportion_ci()
        yield {
            "Correction": f"`{name}`, {channel}",
            "Smallest cluster, voxels": smallest.get((name, channel), ""),
            "Splits with a finding": f"{count / SHUFFLES:.1%} [{low:.1%}, {high:.1%}]",
        }
