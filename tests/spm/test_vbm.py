import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from nibabel.affines import from_matvec
from scipy.io import savemat

from neurosieve.interfaces.spm.dartel import CheckMaps
from neurosieve.interfaces.spm.segmentation import CheckSegmentation, PrepareT1
from neurosieve.interfaces.spm.template import DartelTemplate
from neurosieve.methods.errors import InputError
from neurosieve.methods.images import load, new_image, voxel_ml, voxels
from neurosieve.methods.registration.grids import MNI_GRID
from neurosieve.methods.registration.transform import Transform
from neurosieve.methods.resources import spm_image
from neurosieve.pipelines.cli import main

SHIFT = np.array([12.0, -30.0, 21.0])
T1_INTENSITIES = np.float32([60, 100, 20, 10, 70, 0])


def write_dataset(root):
    priors = spm_image("tissues")
    (root / "sub-01/anat").mkdir(parents=True)
    (root / "dataset_description.json").write_text('{"Name": "Priors", "BIDSVersion": "1.9.0"}')
    head = new_image(voxels(priors) @ T1_INTENSITIES, from_matvec(np.eye(3), SHIFT) @ priors.affine)
    head.to_filename(root / "sub-01/anat/sub-01_T1w.nii")
    return root


def run(bids, out, spm, *settings):
    set_up = [f"spm.folder={spm.folder}", f"spm.command={json.dumps(spm.command)}"]
    options = ["--study", "vbm-svm-rfe", "--nprocs", "1", "--set", "vbm.engine=spm", *set_up]
    return main(["run", str(bids), str(out), *options, *settings])


def test_the_engine_gives_the_studys_outputs_and_a_template_to_reuse(stand_in, tmp_path):
    jobs = Path(__file__).with_name("mock_jobs.py")
    spm = stand_in(before=f"import runpy; runpy.run_path({str(jobs)!r})")
    priors = spm_image("tissues")
    priors.to_filename(spm.folder / "tpm/TPM.nii")
    bids, out = write_dataset(tmp_path / "bids"), tmp_path / "Ann's results"
    assert run(bids, out, spm) == 0

    volumes = pd.read_table(out / "group/volumes-spm.tsv")
    truth = voxels(priors)[..., 0].sum(dtype=float) * voxel_ml(priors)
    assert volumes["gm_ml"].item() == pytest.approx(truth, rel=0.005)
    warp = Transform.load(next(out.glob("sub-01/anat/*_desc-spm_xfm.nii.gz")))
    np.testing.assert_allclose(warp.points([[10, 20, 30]])[0] - [10, 20, 30], SHIFT, atol=0.01)
    assert all("desc-spm" in path.name for path in out.glob("sub-01/*/*"))
    built = pd.read_table(out / "group/features/vbm-spm.tsv")
    assert 3 < built["GM_Hippocampus_L"].item() < 8

    saved = tmp_path / "saved.nii.gz"
    saved.write_bytes((out / "group/templates/vbm-spm.nii.gz").read_bytes())
    assert run(bids, out, spm, f"vbm.template={saved}") == 0
    pd.testing.assert_frame_equal(pd.read_table(out / "group/features/vbm-spm.tsv"), built)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("spm.command=no-such-matlab", "cannot find the program"),
        ("vbm.template=mni", "DARTEL needs a template"),
        ("segmentation.bias_fwhm=65", "steps of 10"),
    ],
)
def test_a_faulty_set_up_stops_the_run_before_work(stand_in, tmp_path, capsys, setting, message):
    assert run(write_dataset(tmp_path / "bids"), tmp_path / "out", stand_in(), setting) == 2
    assert message in " ".join(capsys.readouterr().err.split())
    assert not (tmp_path / "out").exists()


def test_integers_reach_spm_as_integers_with_their_step(tmp_path):
    scan = new_image(np.arange(64, dtype=np.uint8).reshape(4, 4, 4, 1), np.eye(4))
    scan.header.set_slope_inter(13.5, 0)
    scan.to_filename(path := tmp_path / "scan.nii.gz")
    copy = load(PrepareT1(t1w=path).run(cwd=tmp_path).outputs.t1w)
    assert (copy.get_data_dtype().kind, copy.dataobj.slope) == ("i", 13.5)
    np.testing.assert_array_equal(voxels(copy), voxels(load(path))[..., 0])


@pytest.fixture
def coarse(tmp_path):
    """`coarse(values)` writes an image on every fourth voxel of the priors' grid."""
    affine = spm_image("tissues").affine @ np.diag([4, 4, 4, 1])

    def write(values):
        path = tmp_path / f"image{len(list(tmp_path.glob('image*')))}.nii"
        new_image(np.float32(values[::4, ::4, ::4]), affine).to_filename(path)
        return str(path)

    return write


@pytest.mark.parametrize(
    ("warp", "intensities", "message"),
    [
        (np.nan, T1_INTENSITIES, "warp that is not numbers"),
        (0, np.float32([60, 40, 100, 10, 50, 0]), "not T1-weighted"),
        (0, None, "its score is"),
    ],
)
def test_a_bad_segmentation_is_refused(coarse, tmp_path, warp, intensities, message):
    priors = spm_image("tissues")
    classes = [[coarse(voxels(priors)[..., tissue])] for tissue in range(3)]
    noise = np.random.default_rng(0).random(priors.shape[:3])
    savemat(tmp_path / "seg8.mat", {"Twarp": np.full((2, 2, 2, 3), warp)})
    check = CheckSegmentation(
        native=classes,
        imported=classes,
        corrected=coarse(noise if intensities is None else voxels(priors) @ intensities),
        deformation=coarse(Transform().coordinates(priors)[:, :, :, None]),
        parameters=tmp_path / "seg8.mat",
    )
    with pytest.raises(InputError, match=message):
        check.run(cwd=tmp_path)


def scan_and_warp(folder, measured=True):
    priors = spm_image("tissues")
    new_image(voxels(priors) @ T1_INTENSITIES * measured, priors.affine).to_filename(
        folder / "t1.nii"
    )
    Transform().save(folder / "warp.nii", MNI_GRID.with_spacing(20))
    return {"t1w": folder / "t1.nii", "mni_to_native": folder / "warp.nii"}


def test_the_tissue_that_spm_writes_into_zero_padding_is_not_counted(coarse, tmp_path):
    priors, measured = spm_image("tissues"), np.arange(121) >= 28
    classes = [[coarse(voxels(priors)[..., tissue])] for tissue in range(3)]
    savemat(tmp_path / "seg8.mat", {"Twarp": np.zeros((2, 2, 2, 3))})
    result = CheckSegmentation(
        native=classes,
        imported=classes,
        corrected=coarse(voxels(priors) @ T1_INTENSITIES * measured),
        deformation=coarse(Transform().coordinates(priors)[:, :, :, None]),
        parameters=tmp_path / "seg8.mat",
    ).run(cwd=tmp_path)
    brain = voxels(priors)[..., :2].sum(axis=(0, 1, 3))
    assert result.outputs.coverage == pytest.approx(brain[26:].sum() / brain.sum(), abs=0.01)
    grey = voxels(load(result.outputs.gm))
    assert grey[:, :, 7].any() and not grey[:, :, :7].any()


def test_what_zero_padding_hides_is_missing_from_the_maps(tmp_path):
    priors, measured = spm_image("tissues"), np.arange(121) >= 28
    files = [tmp_path / "gm.nii", tmp_path / "wm.nii"]
    for tissue, path in enumerate(files):
        new_image(voxels(priors)[..., tissue] * measured, priors.affine).to_filename(path)
    check = CheckMaps(
        native=files, modulated=files, smoothed=files, fwhm=8, **scan_and_warp(tmp_path, measured)
    )
    result = check.run(cwd=tmp_path).outputs
    assert result.quality["template_score"] > 0.99
    truth = voxels(priors)[..., 0]
    for grey in (voxels(load(result.gm_modulated)), voxels(load(result.gm_map))):
        assert np.isnan(grey[(truth > 0.5) & ~measured]).all()
        np.testing.assert_allclose(grey[:, :, 40:], truth[:, :, 40:], atol=1e-3)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda maps: 0.75 * maps, "DARTELNorm2MNI turned"),
        (lambda maps: np.nan * maps, "into nan ml"),
        (lambda maps: maps[:, :, ::-1], "warp failed"),
    ],
)
def test_bad_maps_are_refused(tmp_path, spoil, message):
    priors, files = spm_image("tissues"), {}
    for name, change in {"native": np.asarray, "modulated": spoil}.items():
        files[name] = [tmp_path / f"{name}{tissue}.nii" for tissue in range(2)]
        for tissue, path in enumerate(files[name]):
            new_image(change(voxels(priors)[..., tissue]), priors.affine).to_filename(path)
    check = CheckMaps(**files, smoothed=files["native"], fwhm=8, **scan_and_warp(tmp_path))
    with pytest.raises(InputError, match=message):
        check.run(cwd=tmp_path)


def test_a_template_comes_back_as_it_was_saved(tmp_path):
    rng = np.random.default_rng(0)
    rounds = [new_image(rng.random((3, 4, 5, 2), np.float32), np.eye(4)) for _ in range(6)]
    DartelTemplate.of(rounds, to_mni := rng.random((4, 4))).save(tmp_path / "template.nii.gz")
    loaded = DartelTemplate.load(tmp_path / "template.nii.gz")
    np.testing.assert_array_equal(loaded.to_mni, to_mni)
    for before, after in zip(rounds, loaded.rounds, strict=True):
        np.testing.assert_allclose(voxels(after), voxels(before), atol=1e-4)

    rounds[0].to_filename(tmp_path / "other.nii.gz")
    with pytest.raises(InputError, match="not a template that the SPM engine built"):
        DartelTemplate.load(tmp_path / "other.nii.gz")
