import gzip

import nibabel as nb
import numpy as np
import pytest

from neurosieve.methods import images
from neurosieve.methods.atlas import parse_region_names, read_atlas
from neurosieve.methods.errors import InputError
from neurosieve.methods.images import new_image, open_scan, read_scan, require_complete, voxels
from neurosieve.methods.resources import aal, spm_image

VALUES = np.random.default_rng(0).uniform(1, 100, (12, 13, 14)).astype(np.float32)
AFFINE = np.diag([2.0, 2.0, 2.0, 1.0])


def saved(tmp_path, image):
    image.to_filename(tmp_path / "scan.nii.gz")
    return tmp_path / "scan.nii.gz"


def test_scaled_integers_and_a_fourth_axis_of_one(tmp_path):
    image = new_image(VALUES[..., None], AFFINE)
    image.set_data_dtype(np.int16)
    np.testing.assert_allclose(voxels(read_scan(saved(tmp_path, image))), VALUES, atol=0.01)


def test_nan_voxels_become_zero_and_the_file_is_untouched(tmp_path):
    new_image(np.where(VALUES > 90, np.nan, VALUES), AFFINE).to_filename(path := tmp_path / "a.nii")
    before = path.read_bytes()
    np.testing.assert_array_equal(voxels(read_scan(path)), np.where(VALUES > 90, 0, VALUES))
    assert path.read_bytes() == before


def test_the_sform_wins_unless_left_and_right_are_in_doubt(tmp_path):
    image = new_image(VALUES, AFFINE)
    image.set_qform(nb.affines.from_matvec(AFFINE[:3, :3], [9, 9, 9]), code=1)
    np.testing.assert_array_equal(read_scan(saved(tmp_path, image)).affine, AFFINE)
    image.set_qform(np.diag([-2.0, 2, 2, 1]), code=1)
    with pytest.raises(InputError, match="mirror each other"):
        read_scan(saved(tmp_path, image))
    image.set_qform(None, code=0)
    image.set_sform(None, code=0)
    with pytest.raises(InputError, match="left and right are unknown"):
        read_scan(saved(tmp_path, image))


@pytest.mark.parametrize(
    ("share", "cause"), [(0, "is empty"), (0.001, "not a readable"), (0.7, "truncated")]
)
def test_a_damaged_file_is_named(tmp_path, share, cause):
    path = saved(tmp_path, new_image(VALUES, AFFINE))
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=f"scan.nii.gz .*{cause}"):
        read_scan(path)


@pytest.mark.parametrize("name", ["scan.nii", "scan.nii.gz"])
def test_truncation_is_found_before_the_voxels_are_read(tmp_path, name):
    new_image(VALUES, AFFINE).to_filename(path := tmp_path / name)
    require_complete(open_scan(path, ndim=3)[0], path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="truncated"):
        require_complete(open_scan(path, ndim=3)[0], path)


def test_a_gzip_file_in_several_parts_is_complete(tmp_path):
    content, path = new_image(VALUES, AFFINE).to_bytes(), tmp_path / "scan.nii.gz"
    path.write_bytes(gzip.compress(content[:5000]) + gzip.compress(content[5000:]))
    require_complete(open_scan(path, ndim=3)[0], path)
    np.testing.assert_array_equal(voxels(read_scan(path)), VALUES)


def test_an_annexed_file_that_is_absent_is_named(tmp_path):
    (tmp_path / "scan.nii.gz").symlink_to(tmp_path / "annex")
    with pytest.raises(InputError, match="datalad get"):
        read_scan(tmp_path / "scan.nii.gz")


def test_an_image_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "MAX_VOLUME_VOXELS", 1000)
    with pytest.raises(InputError, match="12 x 13 x 14, past the limit"):
        read_scan(saved(tmp_path, new_image(VALUES, AFFINE)))


def test_aal_keeps_left_on_the_left_of_a_mirrored_grid():
    grid = spm_image("epi")
    labels = aal().labels_on(grid)
    assert len(aal().regions) == 116
    for label, name in aal().regions.items():
        if name.endswith(("_L", "_R")):
            x = nb.affines.apply_affine(grid.affine, np.argwhere(labels == label))[:, 0].mean()
            assert (x < 0) == name.endswith("_L"), name


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("3\tCingulum, left\t#ff0000", "Cingulum, left"),
        ('3,"Cingulum, left",0', "Cingulum, left"),
        ("3 Cerebral peduncle R", "Cerebral peduncle R"),
        ("3 Area 44", "Area 44"),
        ("3 Frontal_Sup_L 2101", "Frontal_Sup_L"),
        ("  3   Left-Cortex   205  62  78   0", "Left-Cortex"),
    ],
)
def test_a_regions_name_keeps_its_side(line, name):
    assert parse_region_names(f"index name\n{line}\n") == {3: name}


def test_an_atlas_takes_its_names_from_the_table_beside_it(tmp_path):
    path = saved(tmp_path, new_image((VALUES // 34).astype(np.int16) * 7, AFFINE))
    assert read_atlas(path).regions == {7: "region7", 14: "region14"}
    (tmp_path / "scan.tsv").write_text("index\tname\n7\tleft thing\n14\tright thing\n")
    assert read_atlas(path).regions == {7: "left thing", 14: "right thing"}


def test_names_in_json_may_be_keyed_by_label_and_must_be_readable(tmp_path):
    path = saved(tmp_path, new_image((VALUES // 34).astype(np.int16) * 7, AFFINE))
    (tmp_path / "scan.json").write_text('{"labels": {"7": "a", "14": "b"}}')
    assert read_atlas(path).regions == {7: "a", 14: "b"}
    (tmp_path / "scan.json").write_text('{"labels": ')
    with pytest.raises(InputError, match="names beside"):
        read_atlas(path)
