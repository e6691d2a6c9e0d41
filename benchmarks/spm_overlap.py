"""How well each VBM engine lays different people's grey matter over each other.

Native grey matter is pulled through each warp once, trilinearly and unmodulated.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from nipype.interfaces import spm

from benchmarks.data import folder_named_by
from benchmarks.overlap import mean_dice
from benchmarks.pages import Rows
from neurosieve.interfaces.spm.dartel import Decompress
from neurosieve.interfaces.spm.jobs import Job
from neurosieve.interfaces.spm.runtime import find_spm
from neurosieve.interfaces.spm.settings import SpmSettings
from neurosieve.methods.images import Array, load, voxels
from neurosieve.methods.registration.grids import MNI_GRID, stack
from neurosieve.methods.registration.template import build_template
from neurosieve.methods.registration.transform import Transform


class CreateWarped(Job, spm.CreateWarped):
    """Images pulled through DARTEL's flow fields."""


def embedded_warped(out: Path) -> list[Array]:
    warps = sorted(out.glob("sub-*/anat/*_desc-vbm_xfm.nii.gz"))
    maps = sorted(out.glob("sub-*/anat/*_label-GM_probseg.nii.gz"))
    return [
        voxels(Transform.load(warp).resample(load(gm), MNI_GRID))
        for warp, gm in zip(warps, maps, strict=True)
    ]


def embedded_warped_from_spm(out: Path) -> list[Array]:
    """The embedded template and warps, on the very tissue maps that DARTEL had."""
    gm, wm, starts = (
        sorted(out.glob(f"sub-*/anat/*{ending}.nii.gz"))
        for ending in ("GM_desc-spm_probseg", "WM_desc-spm_probseg", "desc-spm_xfm")
    )
    heads = list(zip(gm, wm, strict=True))
    with TemporaryDirectory() as folder:
        template = build_template(heads, starts, MNI_GRID, Path(folder))
    warped = []
    for files, start in zip(heads, starts, strict=True):
        tissues = stack([load(file) for file in files])
        warp = template.register(tissues, Transform.load(start)).transform
        warped.append(voxels(warp.resample(tissues, MNI_GRID))[..., 0])
    return warped


def dartel_warped(out: Path) -> list[Array]:
    settings = SpmSettings(runtime="octave", folder=folder_named_by("NEUROSIEVE_TEST_SPM"))
    with TemporaryDirectory() as folder:
        maps, flows = (
            Decompress(files=sorted(out.glob(pattern))).run(cwd=folder).outputs.files
            for pattern in ("sub-*/anat/*_label-GM_desc-spm_probseg.nii.gz", "group/*/*_flows/*")
        )
        job = CreateWarped(find_spm(settings), image_files=maps, flowfield_files=flows, interp=1)
        return [voxels(load(file)).copy() for file in job.run(cwd=folder).outputs.warped_files]


def overlaps(out: Path) -> Rows:
    """`out` holds a run of each engine."""
    warps = {
        "DARTEL": dartel_warped,
        "Embedded": embedded_warped,
        "Embedded, on SPM's tissue maps": embedded_warped_from_spm,
    }
    for name, warped in warps.items():
        yield {"Warp": name, "Grey-matter Dice between subjects": f"{mean_dice(warped(out)):.3f}"}
