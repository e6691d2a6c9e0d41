import numpy as np
import pytest
from pydantic import ValidationError

from neurosieve.methods.errors import InputError
from neurosieve.methods.images import new_image
from neurosieve.methods.rest.settings import RestSettings
from neurosieve.methods.rest.timing import check_run, read_timing


@pytest.fixture
def run(tmp_path):
    def write(step=2.0, unit="sec", volumes=5):
        image = new_image(np.zeros((2, 3, 4, volumes), dtype=np.int16), np.eye(4), step)
        image.header.set_xyzt_units("mm", unit)
        image.to_filename(tmp_path / "run.nii")
        return tmp_path / "run.nii"

    return write


@pytest.mark.parametrize(
    ("step", "unit", "stated", "tr", "noted"),
    [
        (2.0, "sec", 2, 2.0, False),
        (2000, "msec", 2.0, 2.0, False),
        (0, "sec", 0.72, 0.72, False),
        (1.0, "unknown", 2.0, 2.0, False),
        (1.79, "sec", 2.0, 2.0, True),
        (2500, "msec", None, 2.5, True),
        (2.0, "sec", 0, 2.0, True),
        (2.0, "sec", 2000, 2.0, True),
    ],
)
def test_the_tr_honours_units_and_prefers_the_sidecar(run, step, unit, stated, tr, noted):
    timing = read_timing(run(step, unit), {"RepetitionTime": stated, "SliceTiming": [0] * 4})
    assert (timing.tr, bool(timing.notes)) == (tr, noted)


@pytest.mark.parametrize(
    ("step", "unit", "stated"),
    [
        (0, "sec", None),
        (1, "unknown", None),
        (2000, "sec", None),
        (1, "sec", 2000),
        (2, "sec", "2"),
    ],
)
def test_a_tr_is_never_assumed(run, step, unit, stated):
    with pytest.raises(InputError, match=r"The TR of run\.nii is unknown"):
        read_timing(run(step, unit), {"RepetitionTime": stated})


@pytest.mark.parametrize(
    ("times", "direction", "axis", "expected"),
    [
        ([0, 1, 0, 1], "k", 2, (0, 1, 0, 1)),
        ([0, 0.5, 1, 1.5], "k-", 2, (1.5, 1, 0.5, 0)),
        ([0, 1.2, 0.6], "j", 1, (0, 1.2, 0.6)),
        ([0, 0, 0, 0], "k", 2, ()),
    ],
)
def test_slice_times_follow_the_array(run, times, direction, axis, expected):
    timing = read_timing(run(), {"SliceTiming": times, "SliceEncodingDirection": direction})
    assert (timing.slice_axis, timing.slice_times) == (axis, expected)


def test_absent_slice_times_are_recorded(run):
    timing = read_timing(run(), {"RepetitionTime": 2})
    assert not timing.slice_times
    assert "no SliceTiming" in timing.notes[0]


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        ({"SliceTiming": [0, 1, 0.5]}, "3 SliceTiming values for 4 slices"),
        ({"SliceTiming": [0, 500, 1000, 1500]}, "outside its TR"),
        ({"SliceTiming": [0, None, 1, 1]}, "list of seconds"),
        ({"SliceTiming": [0, 1, 0, 1], "SliceEncodingDirection": "z"}, "not i, j or k"),
        ({"VolumeTiming": [0, 3, 9]}, "constant TR"),
    ],
)
def test_impossible_timing_is_named(run, metadata, message):
    with pytest.raises(InputError, match=message):
        read_timing(run(), metadata)


def test_a_truncated_run_is_named_before_any_work(run):
    path = run()
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=r"run\.nii is truncated"):
        read_timing(path, {})


def test_a_run_is_refused_from_its_header_if_too_short_or_too_slow(run):
    assert check_run(run(volumes=120), {}, RestSettings(motion_regressors=6)).volumes == 120
    for volumes in (120, 5):
        with pytest.raises(InputError, match="too short"):
            check_run(run(volumes=volumes), {}, RestSettings())
    with pytest.raises(InputError, match="nothing above"):
        check_run(run(step=8, volumes=200), {}, RestSettings())


@pytest.mark.parametrize(
    "values", [{"band": (0.08, 0.01)}, {"band": (0.01, 0.3)}, {"engine": "spm", "fmriprep": "."}]
)
def test_contradictory_settings_are_refused(values):
    with pytest.raises(ValidationError):
        RestSettings(**values)
