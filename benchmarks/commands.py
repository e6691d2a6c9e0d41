"""Whole commands as users call them, start-up included, up to ten times the usual cohort."""

import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.io import savemat

from benchmarks.data import real_data
from benchmarks.pages import Row, Rows, rounded
from benchmarks.timing import fresh, job_seconds, neurosieve
from neurosieve.interfaces.storage import save_features
from neurosieve.methods.features import FeatureSet, VoxelLayout
from neurosieve.methods.images import voxels
from neurosieve.methods.resources import spm_image
from neurosieve.methods.validation.models import MODELS
from neurosieve.pipelines.studies import PRESETS

LARGE_COHORT = 1500


def timed(label: str, *arguments: object, status: int = 0) -> Row:
    cost = neurosieve(*arguments, status=status)
    return {
        "Command": label,
        "Wall seconds": rounded(cost.wall),
        "CPU seconds": rounded(cost.cpu),
        "Peak GiB": f"{cost.gib:.2f}",
    }


def people(count: int) -> pd.DataFrame:
    ids = [f"sub-{number:04d}" for number in range(count)]
    return pd.DataFrame({"participant_id": ids, "group": np.arange(count) % 2})


def planted(count: int, columns: int) -> np.ndarray:
    """Noise, with half a standard deviation between the groups in ten columns."""
    values = np.random.default_rng(0).standard_normal((count, columns), np.float32)
    values[1::2, :10] += 0.5
    return values


def write_features(work: Path, count: int, columns: int) -> Path:
    table = people(count).join(pd.DataFrame(planted(count, columns)).add_prefix("x"))
    table.to_csv(path := fresh(work) / "features.tsv", sep="\t", index=False, float_format="%.6g")
    return path


def every_command(work: Path) -> Rows:
    everything = ("--subjects", 8, "--study", *PRESETS)
    neurosieve("demo", fresh(work), *everything)  # Compiles the kernels.
    yield timed("`--help`", "--help")
    yield timed("`settings`", "settings", "rest-rfe-rf")
    with tarfile.open(real_data("bids-layouts/ds000030.tar.gz")) as archive:
        archive.extractall(root := fresh(work), filter="data")
    yield timed("`check`, the 272 people of ds000030", "check", root / "ds000030", status=1)
    yield timed("`demo`: 12 people, three studies", "demo", out := fresh(work))
    yield timed("`status` of that", "status", out)
    study = (out / "sourcedata/simulated", out, "--study", "vbm-svm-rfe")
    neurosieve("run", *study)
    yield timed("`run`, its VBM study again: all up to date", "run", *study)
    # With a plugin, it asks no Slurm controller for its limits.
    yield timed("`submit --dry-run`, the same", "submit", *study, "--dry-run", "--plugin", "Linear")
    model, table = out / "group/vbm-svm-rfe", out / "group/features/vbm.tsv"
    labels = ("--participants", study[0] / "participants.tsv")
    yield timed("`predict`, its table", "predict", model, table, *labels, "--out", fresh(work))
    one = ("--participant-label", "01", "--out", fresh(work))
    yield timed("`predict`, one raw T1", "predict", model, study[0], *one)
    parcels = table.with_stem("vbm-parcels")
    yield timed("`reproduce`, its parcels", "reproduce", study[3], parcels, fresh(work), *labels)


def every_model(work: Path) -> Rows:
    sizes = {(126, 46): "loo", (LARGE_COHORT, 232): "kfold"}
    tables = {size: write_features(work, *size) for size in sizes}
    tiny = write_features(work, 12, 10)
    requests = [("classify", name, "group") for name in MODELS]
    requests += [("regress", name, "x0") for name, model in MODELS.items() if model.regressor]
    for command, model, target in requests:
        options = ("--target", target, "--model", model, "--nprocs", 1)
        neurosieve(command, tiny, *options, "--out", fresh(work))  # Compiles the kernels.
        row: Row = {"Command": f"`{command}`", "Model": f"`{model}`"}
        for (count, columns), cv in sizes.items():
            table = tables[count, columns]
            cost = neurosieve(command, table, *options, "--cv", cv, "--out", fresh(work))
            row[f"{count:,} x {columns}, `{cv}`"] = rounded(cost.cpu)
        yield row
    least = neurosieve(
        "classify", tiny, "--target", "group", "--model", "svm", "--nprocs", 1, "--out", fresh(work)
    )
    yield {"Start-up, figures and report: `svm` on 12 x 10": rounded(least.cpu)}


def large_cohort(work: Path) -> Rows:
    folds = ("--target", "group", "--cv", "kfold", "--nprocs", 1, "--out")
    table, out = write_features(work, LARGE_COHORT, 6902), fresh(work)
    yield timed(
        "`classify`, 6,902 columns, `rfe-rf`", "classify", table, "--model", "rfe-rf", *folds, out
    )
    yield timed("`predict`, the same table", "predict", out, table, "--out", fresh(work))
    with TemporaryDirectory(dir=work) as folder:
        maps = write_maps(Path(folder))
        label = "`classify`, a voxel set of grey and white matter, `svm-rfe`"
        yield timed(label, "classify", maps, "--model", "svm-rfe", *folds, fresh(work))
    bids, out = write_time_series(fresh(work)), fresh(work)
    settings = (f"rest.timeseries={bids / 'derivatives'}", "learning.cv=kfold")
    study = ("run", bids, out, "--study", "rest-rfe-rf", "--nprocs", 1, "--set", *settings)
    yield timed("`run`, the resting study from 116 time series a person", *study)
    yield timed("The same again: all up to date", *study)
    seconds = rounded(np.mean(job_seconds(out, label="sub-*")))
    yield {"One person's job in that run, Nipype included": f"{seconds} CPU seconds"}


def write_maps(folder: Path) -> Path:
    priors = spm_image("tissues")
    masks = np.moveaxis(voxels(priors)[..., :2] > 0.2, 3, 0)
    layout = VoxelLayout(masks, priors.affine, ("GM", "WM"))
    values = planted(LARGE_COHORT, np.count_nonzero(masks))
    maps = FeatureSet(values, people(LARGE_COHORT), kind="voxels", layout=layout)
    return save_features(maps, folder / "maps")


def write_time_series(bids: Path) -> Path:
    """As DPABI saves them. Patients' first two regions share a signal."""
    rng, table = np.random.default_rng(0), people(LARGE_COHORT)
    (bids / "derivatives").mkdir()
    table.to_csv(bids / "participants.tsv", sep="\t", index=False)
    for person, group in table.itertuples(index=False):
        (bids / person).mkdir()
        signals = rng.normal(size=(200, 116))
        signals[:, 1] += 0.1 * group * signals[:, 0]
        savemat(bids / f"derivatives/ROISignals_{person}.mat", {"ROISignals": signals})
    return bids
