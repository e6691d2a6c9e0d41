import numpy as np
import pytest
from dipy.core.gradients import gradient_table
from dipy.reconst.dti import TensorModel
from nibabel.affines import apply_affine, from_matvec
from nibabel.orientations import apply_orientation
from scipy.spatial.transform import Rotation

from neurosieve.methods.diffusion.gradients import Gradients
from neurosieve.methods.diffusion.mask import brain_mask, fill_holes
from neurosieve.methods.diffusion.motion import Motion, estimate_motion
from neurosieve.methods.diffusion.normalisation import align_to_mni
from neurosieve.methods.diffusion.preprocessing import preprocess
from neurosieve.methods.diffusion.runs import DwiRun, join_runs
from neurosieve.methods.diffusion.tensor import fit_tensor
from neurosieve.methods.errors import InputError
from neurosieve.methods.images import new_image, voxels
from neurosieve.methods.simulation.dwi import single_shell


@pytest.fixture(scope="module")
def truth(white_matter):
    return white_matter.fibres()


def errors_mm(scan, moves, tissues):
    points = apply_affine(scan.image.affine, np.argwhere(tissues[..., :2].sum(axis=3) > 0.5))
    misses = [np.linalg.norm(apply_affine(miss, points), axis=1) for miss in moves - scan.moves]
    return np.sqrt(np.mean(np.square(misses), axis=1))


@pytest.mark.parametrize("phase_axis", [1, None])
def test_known_motion_and_eddy_currents_are_recovered(moved_scan, truth, phase_axis):
    motion = estimate_motion(moved_scan.image, moved_scan.gradients, phase_axis)
    assert errors_mm(moved_scan, np.eye(4), truth[0]).mean() > 2.5
    assert errors_mm(moved_scan, motion.total, truth[0]).max() < 0.5


def test_several_shells_and_b0_volumes_meet_despite_a_dropped_slice(white_matter, truth):
    scan = white_matter.scan(Gradients.join([single_shell(6, 700), single_shell(8, 1400)]), snr=40)
    series = voxels(scan.image).copy()
    series[:, :, 35, 3] *= 0.1
    motion = estimate_motion(new_image(series, scan.image.affine), scan.gradients, 1)
    assert errors_mm(scan, motion.total, truth[0]).max() < 0.7


def test_correction_restores_fa_and_directions(moved_scan, clean, truth):
    tissues, fa, direction = truth
    white = tissues[..., 1] > 0.99
    corrected = clean.maps
    raw = preprocess(moved_scan.image, moved_scan.gradients, correct_motion=False).maps
    miss, raw_miss = (np.abs(voxels(m.scalars["fa"]) - fa)[white].mean() for m in (corrected, raw))
    assert miss < 0.04 < raw_miss
    agreement = np.abs((voxels(corrected.direction) * direction).sum(axis=3))[white]
    assert np.degrees(np.arccos(np.median(agreement))) < 6
    assert np.median(voxels(corrected.scalars["md"])[white]) == pytest.approx(0.72e-3, rel=0.03)
    mask, brain = voxels(corrected.scalars["fa"]) > 0, tissues[..., :2].sum(axis=3) > 0.5
    assert mask[brain].mean() > 0.98
    assert mask[tissues[..., 3:].sum(axis=3) > 0.9].mean() < 0.01


@pytest.fixture(scope="module")
def clean(moved_scan):
    return preprocess(moved_scan.image, moved_scan.gradients, 1)


def test_mirrored_oblique_far_and_scaled_storage_gives_the_same_tensors(
    moved_scan, clean, truth, write_run
):
    turn, order = Rotation.from_rotvec([0.25, -0.15, 0.2]).as_matrix(), [[2, -1], [0, -1], [1, -1]]
    turned, table = moved_scan.image.as_reoriented(order), moved_scan.gradients
    stored = new_image(0.013 * voxels(turned), from_matvec(turn, [400, -350, 300]) @ turned.affine)
    stored.set_data_dtype(np.int16)
    run = DwiRun(*write_run("far", Gradients(table.bvals, table.directions @ turn.T), stored))
    found = preprocess(*join_runs([run], 1500), phase_axis=0)
    white = apply_orientation(truth[0][..., 1] > 0.99, order)
    fa, direction = (
        apply_orientation(voxels(image), order)[white]
        for image in (clean.maps.scalars["fa"], clean.maps.direction)
    )
    assert np.abs(voxels(found.maps.scalars["fa"])[white] - fa).mean() < 0.005
    agreement = np.abs((voxels(found.maps.direction)[white] @ turn * direction).sum(axis=1))
    assert np.degrees(np.arccos(np.median(agreement))) < 1
    assert found.displacement[1:] == pytest.approx(clean.displacement[1:], abs=0.1)


def test_nan_voxels_in_some_volumes_do_not_raise_fa(moved_scan, clean, truth, write_run):
    values = voxels(moved_scan.image).copy()
    values[..., 1:][np.random.default_rng(0).random(values[..., 1:].shape) < 0.01] = np.nan
    run = DwiRun(
        *write_run("gaps", moved_scan.gradients, new_image(values, moved_scan.image.affine))
    )
    fa = voxels(preprocess(*join_runs([run], 1500), phase_axis=1).maps.scalars["fa"])
    change = (fa - voxels(clean.maps.scalars["fa"]))[truth[0][..., 1] > 0.99]
    assert abs(change.mean()) < 0.01
    assert np.percentile(change, 99) < 0.05


def test_a_series_that_is_truncated_or_no_brain_is_refused(write_run):
    noise = np.random.default_rng(0).uniform(1, 2, (30, 30, 30, 7)).astype(np.float32)
    run = DwiRun(*write_run(image=new_image(noise, np.diag([5.0, 5, 5, 1]))))
    with pytest.raises(InputError, match=r"No brain was found|does not match"):
        align_to_mni(preprocess(*join_runs([run], 1500)).maps.scalars["fa"])
    run.image.write_bytes(run.image.read_bytes()[:-5000])
    with pytest.raises(InputError, match="truncated"):
        join_runs([run], 1500)


def test_gradients_turn_against_the_head():
    # The head turns so that its right side points forwards.
    turn = np.array([[[0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1.0]]])
    forwards = Gradients(np.array([1000.0]), np.array([[0, 1.0, 0]]))
    assert Motion(turn, turn).rotate(forwards).directions[0] == pytest.approx([1, 0, 0])


def test_slices_that_left_the_field_of_view_leave_the_mask():
    moves = np.array([np.eye(4), np.eye(4)])
    moves[1, 2, 3] = 1.7
    kept = Motion(moves, moves).in_view(np.ones((3, 3, 6), dtype=bool), np.eye(4))
    assert kept[1, 1].tolist() == [True] * 4 + [False] * 2


def test_the_fit_equals_dipys_default_in_any_units(moved_scan, truth):
    mask, gradients = truth[0][..., 1] > 0.99, moved_scan.gradients
    model = TensorModel(gradient_table(gradients.bvals, bvecs=gradients.directions))
    expected = model.fit(voxels(moved_scan.image)[mask].astype(float))
    tiny = new_image(voxels(moved_scan.image) * 1e-8, moved_scan.image.affine)
    for image in (moved_scan.image, tiny):
        for name, found in fit_tensor(image, gradients, mask).scalars.items():
            np.testing.assert_allclose(voxels(found)[mask], getattr(expected, name), rtol=1e-4)


def test_zeros_and_negative_signal_give_finite_maps():
    rng = np.random.default_rng(0)
    series = rng.uniform(-50, 500, (10, 10, 10, 7)) * (rng.random((10, 10, 10, 7)) < 0.7)
    maps = fit_tensor(new_image(series, np.eye(4)), single_shell(6), np.ones((10,) * 3, dtype=bool))
    assert all(np.isfinite(voxels(image)).all() for image in maps.scalars.values())
    assert voxels(maps.scalars["fa"]).max() <= 1


def test_a_ventricle_cut_open_by_the_field_of_view_is_filled():
    mask = np.zeros((9, 9, 6), dtype=bool)
    mask[1:8, 1:8, :4] = True
    cut = mask.copy()
    cut[3:6, 3:6, :2] = False
    assert np.array_equal(fill_holes(cut), mask)


def test_a_speck_is_not_a_brain():
    speck = np.zeros((20, 20, 20), dtype=np.float32)
    speck[10, 10, 10] = 1
    with pytest.raises(InputError, match="No brain was found"):
        brain_mask(new_image(speck, np.diag([3.0, 3, 3, 1])))
