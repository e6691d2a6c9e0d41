"""CPU time and memory of the resting route, beside junifer and ANTs."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.data import real_data
from benchmarks.pages import Rows, against, result, rounded
from benchmarks.timing import Cost, cpu_seconds, fresh, neurosieve
from neurosieve.methods.images import load, new_image, voxels
from neurosieve.methods.rest import falff, reho
from neurosieve.methods.rest.space import standard_grid, standard_masks
from neurosieve.methods.simulation.bold import simulate_bold
from neurosieve.methods.simulation.head import Head

ANTS_VOLUMES = 12


def run_to_features(bids: Path, out: Path, task: str) -> Cost:
    options = ["--task-id", task, "--study", "rest-rfe-rf", "--nprocs", "1"]
    return neurosieve("run", bids, out, "participant", *options)


def against_junifer(work: Path) -> Rows:
    """From a file to a file, on both sides: 61 x 73 x 61 x 230, within the brain."""
    from junifer.markers.falff._junifer_falff import JuniferALFF
    from junifer.markers.reho._junifer_reho import JuniferReHo
    from junifer.pipeline import WorkDirManager

    folder = fresh(work)
    WorkDirManager(workdir=folder / "junifer")
    grid, brain = standard_grid(3.0), standard_masks(3.0).brain
    noise = np.random.default_rng(0).standard_normal((*grid.shape, 230), dtype=np.float32)
    bold, mask = folder / "bold.nii", folder / "mask.nii"
    new_image((1000 + 10 * noise) * brain[..., None], grid.affine, 2.0).to_filename(bold)
    new_image(brain, grid.affine).to_filename(mask)
    measures = {
        "ReHo": (reho, (), lambda: JuniferReHo().compute(bold, 27, mask)[0]),
        "fALFF": (falff, (2.0,), lambda: JuniferALFF().compute(bold, 0.01, 0.08, 2.0, mask)[1]),
    }
    for name, (measure, arguments, peer) in measures.items():

        def ours(measure: Any = measure, arguments: Any = arguments) -> np.ndarray:
            found = measure(voxels(load(bold)), voxels(load(mask)), *arguments)
            new_image(found, grid.affine).to_filename(folder / "map.nii")
            return found

        ours(), peer()  # Both load their code, and the file comes into the page cache.
        (seconds, _), (peer_seconds, _) = cpu_seconds(ours), cpu_seconds(peer)
        yield {
            "61 x 73 x 61 x 230, file to file": name,
            "Seconds": rounded(seconds),
            f"junifer {version('junifer')}": against(seconds, peer_seconds),
        }


def against_ants(work: Path) -> Rows:
    """ANTs is timed on a sample of the volumes, each of which it registers alone."""
    import ants

    bids, folder = real_data("studyforrest-t1-bold"), fresh(work)
    run_to_features(bids, folder / "warm", "oneback")
    seconds = run_to_features(bids, folder / "out", "oneback").cpu
    image = load(next(bids.rglob("*_bold.nii.gz")))
    kept = voxels(image)[..., 10:]
    sample = np.linspace(0, kept.shape[3] - 1, ANTS_VOLUMES).astype(int)
    new_image(kept[..., sample], image.affine, 2.0).to_filename(folder / "sample.nii")
    series = ants.image_read(str(folder / "sample.nii"))
    peer = cpu_seconds(lambda: ants.motion_correction(series))[0] * kept.shape[3] / ANTS_VOLUMES
    yield result("The real run, raw to features: the whole command's seconds", rounded(seconds))
    yield result(
        f"The motion correction of antspyx {ants.__version__} alone, scaled from {ANTS_VOLUMES} of"
        f" the {kept.shape[3]} volumes",
        against(seconds, peer),
    )


def write_long_run(bids: Path, repeats: int) -> None:
    """A simulated 64 x 64 x 33 x 240 run, with slice times, played forwards and backwards."""
    run = simulate_bold(Head(0), volumes=244, voxel_mm=3.4, motion_mm=0.08)
    block = np.pad(np.asarray(run.image.dataobj)[:, :, 9:42, 4:], ((6, 6), (1, 1), (0, 0), (0, 0)))
    series = np.concatenate([block[..., :: (-1) ** n] for n in range(repeats)], axis=3)
    func = bids / "sub-01" / "func"
    func.mkdir(parents=True)
    new_image(series, run.image.affine, 2.0).to_filename(func / "sub-01_task-rest_bold.nii")
    sidecar = run.metadata | {"SliceTiming": run.metadata["SliceTiming"][9:42]}
    (func / "sub-01_task-rest_bold.json").write_text(json.dumps(sidecar))


def long_runs(work: Path) -> Rows:
    for repeats in (1, 10):
        write_long_run(bids := fresh(work), repeats)
        cost = run_to_features(bids, fresh(work), "rest")
        yield {
            "Run, with slice timing": f"64 x 64 x 33 x {240 * repeats:,}",
            "Seconds": rounded(cost.cpu),
            "Peak memory of the largest process": f"{cost.gib:.2f} GiB",
        }
