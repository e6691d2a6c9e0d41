import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from neurosieve.interfaces.anat.figures import save_overlay
from neurosieve.interfaces.anat.packing import save_packed
from neurosieve.methods.anat.coverage import brain_coverage
from neurosieve.methods.anat.morphometry import normalise, smooth_seen, tissue_template
from neurosieve.methods.anat.segmentation import segment
from neurosieve.methods.anat.volumes import regional_volumes
from neurosieve.methods.atlas import read_atlas
from neurosieve.methods.errors import InputError
from neurosieve.methods.images import load, new_image, read_scan, voxels
from neurosieve.methods.resources import aal


def regions(result):
    return pd.Series(regional_volumes(result.modulated, aal())[0], aal().regions.values())


def test_what_padding_hides_of_a_skull_stripped_scan_is_missing(t1, segmented):
    stripped = voxels(t1) * (voxels(segmented.tissues)[..., :2].sum(axis=3) > 0.3)
    assert brain_coverage(new_image(stripped, t1.affine), segmented.mni_to_native).is_whole
    padded = new_image(stripped * (np.arange(t1.shape[2]) >= 26), t1.affine)
    found = segment(padded)
    cut = brain_coverage(t1.slicer[:, :, 26:], segmented.mni_to_native)
    assert found.coverage == pytest.approx(cut.share, abs=0.02)
    tissues = found.tissues.slicer[..., :2]
    grey = regions(normalise(tissues, found.mni_to_native, tissue_template(None), padded))
    assert np.isnan(grey["Cerebelum_8_L"])
    assert grey[:90].notna().mean() > 0.9


def test_a_real_brain_masked_to_its_grey_and_white_matter_is_whole(real_data):
    scan = read_scan(real_data("ixi-t1-2mm") / "sub-IXI204/anat/sub-IXI204_T1w.nii.gz")
    maps = (load(real_data("spm-reference") / f"c{k}_IXI204.nii.gz") for k in (1, 2))
    masked = new_image(voxels(scan) * (sum(map(voxels, maps)) > 0.5), scan.affine)
    assert segment(masked).coverage > 0.999


def test_smoothing_does_not_dilute_what_lies_beside_a_gap():
    density = np.full((20, 20, 20), 0.5, np.float32)
    density[:8] = np.nan
    smoothed = voxels(smooth_seen(new_image(density, np.diag([2.0, 2, 2, 1])), 8))
    assert np.isnan(smoothed[:9]).all()
    np.testing.assert_allclose(smoothed[11:], 0.5, rtol=1e-5)


def test_what_the_scan_cuts_off_is_missing_rather_than_zero(t1, segmented):
    cut = segmented.tissues.slicer[:, :, 26:, :2]
    result = normalise(cut, segmented.mni_to_native, tissue_template(None), t1.slicer[:, :, 26:])
    assert result.min_jacobian > 0
    grey = regions(result)
    assert np.isnan(grey["Cerebelum_8_L"])
    assert grey["Precuneus_L"] > 5
    missing = np.isnan(voxels(smooth_seen(result.modulated, 8)))
    assert missing[:, :, :15].any()
    assert not missing[:, :, 50:].any()


@pytest.mark.parametrize("kind", ["labels", "percentages"])
def test_regional_volumes_of_a_users_atlas(kind, tmp_path):
    labels = np.zeros((10, 10, 10), dtype=np.int32)
    labels[:2], labels[5:] = 1, 2
    maps = labels if kind == "labels" else 100.0 * np.stack([labels == 1, labels == 2], axis=3)
    affine = np.diag([10.0, 10.0, 10.0, 1.0])
    new_image(maps, affine).to_filename(tmp_path / "own.nii")
    atlas = read_atlas(tmp_path / "own.nii")
    density = new_image(np.full(labels.shape, 0.5), affine)
    np.testing.assert_allclose(regional_volumes(density, atlas), [[100, 250]], rtol=1e-5)
    affine[0, 3] = 1000
    with pytest.raises(InputError, match="MNI space"):
        regional_volumes(new_image(voxels(density), affine), atlas)


def test_packing_keeps_values_and_zeros(tmp_path):
    values = np.float32([0, -3, 700.5, 4000]).reshape(2, 2, 1)
    stored = voxels(load(save_packed(new_image(values, np.eye(4)), tmp_path / "a.nii", np.int16)))
    np.testing.assert_allclose(stored, values, atol=4000 / 2**15)
    assert stored[0, 0, 0] == 0


@pytest.mark.parametrize("step", [4.0, -4.0])
def test_overlays_show_the_left_on_the_left(tmp_path, step):
    affine = np.diag([step, 4.0, 4.0, 1.0])
    x = step * (np.indices((20, 20, 20))[0] - 9.5)
    bright_left, box = new_image(x < 0, affine), new_image(np.ones(x.shape), affine)
    picture = imread(save_overlay(tmp_path / "overlay.png", bright_left, {"All": box}))
    first_axial = picture[80:220, :220, 1]
    assert first_axial[:, 30:90].mean() > 0.9 > 0.1 > first_axial[:, 130:190].mean()
