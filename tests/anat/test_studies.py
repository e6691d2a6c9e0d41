"""The VBM and subfield studies from raw scans, on the files that break other tools."""

import numpy as np
import pandas as pd
import pytest
from nibabel.affines import from_matvec
from nibabel.eulerangles import euler2mat

from neurosieve.methods.anat.morphometry import tissue_template
from neurosieve.methods.images import load, new_image, voxel_ml, voxels
from neurosieve.methods.registration.grids import MNI_GRID
from neurosieve.methods.registration.transform import Transform
from neurosieve.methods.simulation.head import Atrophy, Head
from neurosieve.pipelines.cli import main

STUDIES = ("vbm-svm-rfe", "subfields-sbe-svm")


def write_dataset(root, scans):
    root.mkdir()
    (root / "dataset_description.json").write_text('{"Name": "Test", "BIDSVersion": "1.9.0"}')
    for name, image in scans.items():
        (root / f"sub-{name}/anat").mkdir(parents=True)
        image.to_filename(scan_of(root, name))
    return root


def scan_of(root, name):
    return root / f"sub-{name}/anat/sub-{name}_T1w.nii.gz"


def awkward(t1):
    """Much neck, mirrored and oblique axes, a far origin, a stale qform, 4D, scaled integers."""
    neck = np.pad(voxels(t1), [(0, 0), (0, 0), (40, 0)], mode="edge")
    moved = from_matvec(euler2mat(0.3, -0.2, 0.4), [400.0, -300.0, 250.0])
    turned = new_image(neck, moved @ t1.affine).as_reoriented([[2, -1], [0, -1], [1, -1]])
    image = new_image(0.013 * voxels(turned)[..., None], turned.affine)
    image.header.set_qform(np.linalg.inv(moved) @ turned.affine, code=1)
    image.set_data_dtype(np.int16)
    return image


@pytest.fixture(scope="module")
def out(tmp_path_factory, head, t1):
    losses = (Atrophy("Insula", "left", 0.3), Atrophy("Hippocampus", "left", 0.2))
    scans = {
        "well": t1,
        "awkward": awkward(t1),
        "ill": awkward(Head(head.seed, losses, scan=1).t1(2.5, bias=0.3)),
        "cut": new_image(np.where(np.arange(t1.shape[2]) < 21, np.nan, voxels(t1)), t1.affine),
        "noise": new_image(np.random.default_rng(0).random(t1.shape, np.float32), t1.affine),
    }
    folder = tmp_path_factory.mktemp("studies")
    bids, out = write_dataset(folder / "it's raw", scans), folder / "out put"
    assert main(["run", str(bids), str(out), "--study", *STUDIES, "--nprocs", "1"]) == 1
    return out


@pytest.fixture(scope="module")
def features(out):
    """Each person's features of both studies, over those of the clean scan."""
    files = [out / f"group/features/{name}.tsv" for name in ("vbm", "subfields")]
    table = pd.concat([pd.read_table(file, index_col="participant_id") for file in files], axis=1)
    assert table.shape == (4, 232 + 18)
    return table / table.loc["sub-well"]


def test_an_awkward_file_gives_the_clean_ones_volumes(features):
    change = (features.loc["sub-awkward"] - 1).abs()
    assert change.filter(regex="^GM_").quantile(0.9) < 0.02
    assert change.filter(regex="^(left|right)_").max() < 0.03


def test_planted_atrophy_stays_on_its_side(features):
    ratio = features.loc["sub-ill"]
    assert ratio["GM_Insula_L"] < 0.85
    assert ratio["left_Hippocampus"] < 0.87
    np.testing.assert_allclose(ratio[["GM_Insula_R", "right_Hippocampus"]], 1, atol=0.04)


def test_a_cerebellum_lost_to_nan_padding_is_missing_and_the_rest_is_kept(out, features):
    ratio = features.loc["sub-cut"]
    assert np.isnan(ratio["GM_Cerebelum_8_L"])
    np.testing.assert_allclose(ratio[["GM_Precuneus_L", "left_Hippocampus"]], 1, atol=0.03)
    coverage = pd.read_table(out / "group/quality.tsv", index_col=0).filter(like="brain_coverage")
    assert 0.85 < coverage.loc["sub-cut"].item() < 0.99 < coverage.loc["sub-well"].item()


def test_the_cut_off_scan_does_not_fade_the_template(out):
    template = tissue_template(out / "group/templates/vbm.nii.gz").image
    assert template.shape[:3] == MNI_GRID.shape
    lost = np.isnan(voxels(load(next(out.glob("sub-cut/anat/*GM_desc-modulated*")))))
    assert np.quantile(voxels(template)[lost].sum(axis=1), 0.75) > 0.9


def test_what_is_no_brain_gives_no_features(out, features):
    assert "sub-noise" not in features.index
    problems = pd.read_table(out / "group/quality.tsv", index_col=0)["problem"].dropna()
    assert list(problems.index) == ["sub-noise"]
    assert "Registration failed" in problems.item()


def test_the_stored_maps_and_warp_keep_the_volume(out):
    volume = pd.read_table(out / "group/volumes.tsv", index_col="participant_id")["gm_ml"]
    native = load(out / "sub-ill/anat/sub-ill_label-GM_probseg.nii.gz")
    smoothed = load(next(out.glob("sub-ill/anat/*_label-GM_desc-smoothed_probseg.nii.gz")))
    warp = Transform.load(next(out.glob("sub-ill/anat/*_desc-vbm_xfm.nii.gz")))
    for image in (native, smoothed, warp.modulate(native, MNI_GRID)):
        assert voxels(image).sum() * voxel_ml(image) == pytest.approx(volume["sub-ill"], rel=0.01)
    assert sum(file.stat().st_size for file in out.glob("sub-well/*/*")) < 13e6


@pytest.mark.parametrize("study", STUDIES)
def test_all_faulty_files_are_named_before_any_work(tmp_path, capsys, t1, study):
    causes = {
        "empty": "is empty",
        "short": "is truncated",
        "annexed": "is a link to a missing file",
        "mirrored": "has an sform and a qform that mirror",
        "uncoded": "has neither an sform nor a qform",
        "metres": "spans",
    }
    small = t1.slicer[::2, ::2, ::2]
    scans = {name: new_image(voxels(small), small.affine) for name in ["good", *causes]}
    scans["metres"] = new_image(voxels(small), np.diag([0.005, 0.005, 0.005, 1]))
    scans["mirrored"].header.set_qform(np.diag([-5.0, 5, 5, 1]), code=1)
    scans["uncoded"].set_qform(None, code=0)
    scans["uncoded"].set_sform(None, code=0)
    bids = write_dataset(tmp_path / "raw", scans)
    scan_of(bids, "empty").write_bytes(b"")
    scan_of(bids, "short").write_bytes(scan_of(bids, "good").read_bytes()[:50_000])
    scan_of(bids, "annexed").unlink()
    scan_of(bids, "annexed").symlink_to(tmp_path / "annex")
    assert main(["check", str(bids), "--study", study]) != 0
    said = " ".join("".join(capsys.readouterr()).split())
    assert [
        name for name, cause in causes.items() if f"{name}_T1w.nii.gz {cause}" not in said
    ] == []
    assert "sub-good_T1w" not in said


def test_a_scan_is_not_taken_for_a_template(tmp_path, capsys, t1):
    bids = write_dataset(tmp_path / "raw", {"01": t1})
    setting = f"vbm.template={scan_of(bids, '01')}"
    assert main(["check", str(bids), "--study", "vbm-svm-rfe", "--set", setting]) != 0
    assert "not a study template" in " ".join("".join(capsys.readouterr()).split())
