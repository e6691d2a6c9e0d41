"""One run, stored in the ways that scanners and converters store it."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from neurosieve.interfaces.files import write_json
from neurosieve.interfaces.rest.preprocess import PrepareRun
from neurosieve.interfaces.storage import read_session_features
from neurosieve.methods.errors import InputError
from neurosieve.methods.images import new_image, voxels
from neurosieve.methods.simulation.bold import Effect, simulate_bold
from neurosieve.methods.simulation.head import Head
from neurosieve.pipelines.stages.stage import Job


def scaled_turned_and_far_away(run):
    """Mirrored storage with the slices first and reversed, oblique, 0.6 m from the origin."""
    image = run.image.as_reoriented([[2, -1], [1, -1], [0, -1]])
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_rotvec([15, -8, 10], degrees=True).as_matrix()
    pose[:3, 3] = 400, -350, 300
    stored = new_image(voxels(image) * 0.013, pose @ image.affine, 3.0)
    stored.set_data_dtype(np.int16)
    return stored, run.metadata | {"SliceEncodingDirection": "i-"}


def with_nan_voxels(run):
    values = voxels(run.image)
    values[np.random.default_rng(0).random(values.shape) < 0.001] = np.nan
    values[:, :, 18, 30] = values[:2] = np.nan
    return new_image(values, run.image.affine, 3.0), run.metadata


@pytest.fixture(scope="module")
def measure(tmp_path_factory, plan, run_stages):
    effects = [Effect("reho", ("Angular_L",), 0.9)]
    run = simulate_bold(Head(2), effects, volumes=64, tr=3.0, voxel_mm=5)

    def outputs(store):
        root, (image, metadata) = tmp_path_factory.mktemp("stored"), store(run)
        stem = root / "sub-01" / "func" / "sub-01_task-rest_echo-2_part-mag_bold"
        write_json(stem.with_suffix(".json"), metadata)
        image.to_filename(stem.with_suffix(".nii"))
        for unused in ("echo-1_part-mag", "echo-2_part-phase"):
            stem.with_name(f"sub-01_task-rest_{unused}_bold.nii").touch()
        stages = plan(root, rest__voxel_mm=6, rest__motion_regressors=6, rest__drop_volumes=2)
        found = run_stages(stages[:1], root / "out")["rest", "sub-01"]
        return read_session_features(found["features"]), found["quality"]

    return outputs


@pytest.fixture(scope="module")
def clean(measure):
    return measure(lambda run: (run.image, run.metadata))


@pytest.mark.parametrize("store", [scaled_turned_and_far_away, with_nan_voxels])
def test_the_features_and_motion_are_the_clean_runs(measure, clean, store):
    features, quality = measure(store)
    assert features.notna().all()
    assert features.filter(like="reho_").idxmax() == "reho_Angular_L"
    for kind in ("fc_", "reho_", "falff_"):
        assert features.filter(like=kind).corr(clean[0]) > 0.995
    assert quality["mean_fd"] == pytest.approx(clean[1]["mean_fd"], rel=0.1)
    assert quality["max_translation_mm"] == pytest.approx(clean[1]["max_translation_mm"], abs=0.1)
    assert quality["tsnr"] == pytest.approx(clean[1]["tsnr"], rel=0.01)


@pytest.mark.parametrize("blank", [0, np.nan])
def test_a_blank_volume_is_named(tmp_path, rng, blank):
    values = rng.random((4, 4, 4, 9), dtype=np.float32)
    values[..., 5] = blank
    new_image(values, np.eye(4)).to_filename(source := tmp_path / "raw.nii")
    with pytest.raises(InputError, match=r"Volume 6 of raw\.nii is blank"):
        PrepareRun(bold=source, tr=2.0, drop_volumes=2).run(cwd=tmp_path)


def test_an_aborted_run_is_left_out_and_odd_names_stay_apart(tmp_path, plan):
    (folder := tmp_path / "sub-1/func").mkdir(parents=True)
    for name, volumes in (("run-a", 14), ("run-b", 200), ("run-c", 200)):
        image = new_image(np.ones((4, 4, 4, volumes), np.float32), np.eye(4), 2.0)
        image.to_filename(folder / f"sub-1_task-rest_{name}_bold.nii")
    stage = plan(tmp_path)[0]
    inputs = stage.inputs(Job(stage, stage.sessions[0], {}))
    assert "Left out: sub-1_task-rest_run-a_bold.nii is too short" in inputs["notes"][0]
    assert [run["source_file"].split("_")[-2] for run in inputs["runs"]] == ["run-1", "run-2"]
