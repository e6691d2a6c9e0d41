"""One 1 mm head, from file to modulated and smoothed maps, against ANTs."""

from pathlib import Path

import ants
from scipy import ndimage

from benchmarks.data import real_data, t1_of
from benchmarks.overlap import dice
from benchmarks.pages import Rows, against, result, rounded
from benchmarks.segmentation import segment_and_warp
from benchmarks.timing import cpu_seconds, fresh
from neurosieve.methods.anat.segmentation import segment
from neurosieve.methods.images import Array, load, new_image, read_scan, voxels
from neurosieve.methods.registration.grids import MNI_GRID
from neurosieve.methods.registration.transform import Transform
from neurosieve.methods.resources import mni_brain


def with_ants(scan: Path, folder: Path) -> tuple[dict[str, float], Array]:
    t1, mask, template = (
        ants.image_read(str(path)) for path in (scan, folder / "mask.nii", folder / "template.nii")
    )
    n4, corrected = cpu_seconds(lambda: ants.n4_bias_field_correction(t1, mask))
    atropos, classes = cpu_seconds(lambda: ants.atropos(corrected, mask, m="[0.2,1x1x1]"))
    syn, fit = cpu_seconds(lambda: ants.registration(template, corrected * mask, "SyN"))
    _, grey, white = classes["probabilityimages"]

    def modulate() -> None:
        warps = fit["fwdtransforms"]
        jacobian = ants.create_jacobian_determinant_image(template, warps[0])
        for tissue in (grey, white):
            modulated = ants.apply_transforms(template, tissue, warps) * jacobian
            ants.smooth_image(modulated, 8, FWHM=True).to_filename(str(folder / "map.nii.gz"))

    maps, _ = cpu_seconds(modulate)
    return {"N4": n4, "Atropos": atropos, "SyN": syn, "maps": maps}, grey.numpy()


def against_ants(work: Path) -> Rows:
    scan, folder = t1_of("ch2"), fresh(work)
    tissues = segment(read_scan(scan)).tissues
    inside = ndimage.binary_fill_holes(voxels(tissues).sum(axis=3) > 0.5)
    new_image(inside, tissues.affine).to_filename(folder / "mask.nii")
    template = Transform().resample(mni_brain("MNI152NLin6Asym"), MNI_GRID)
    template.to_filename(folder / "template.nii")
    segment_and_warp(t1_of("IXI012"))  # Compiles the kernels.
    ours, _ = cpu_seconds(lambda: segment_and_warp(scan))
    steps, grey = with_ants(scan, folder)
    reference = voxels(load(real_data("spm-reference/c1_ch2.nii.gz")))
    yield result("neurosieve, seconds", rounded(ours))
    yield result(f"antspyx {ants.__version__}, seconds", against(ours, sum(steps.values())))
    yield result("Its steps", ", ".join(f"{name} {rounded(s)}" for name, s in steps.items()))
    yield result("Its grey-matter Dice against SPM", f"{dice(grey, reference):.2f}")
