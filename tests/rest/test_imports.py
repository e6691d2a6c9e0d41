"""The files of fMRIPrep, XCP-D and DPABI, named and laid out as their releases write them."""

import tarfile

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from neurosieve.interfaces.files import write_json
from neurosieve.interfaces.rest.foreign import read_motion, read_region_signals
from neurosieve.interfaces.storage import read_session_features
from neurosieve.methods.errors import InputError
from neurosieve.methods.images import new_image
from neurosieve.methods.rest.motion import PARAMETERS
from neurosieve.methods.rest.settings import RestSettings
from neurosieve.pipelines.inputs.dataset import index_dataset
from neurosieve.pipelines.inputs.selection import select
from neurosieve.pipelines.studies.rest import find_runs

SERIES = new_image(np.zeros((2, 2, 2, 200), dtype=np.int16), np.eye(4), 2.0)


def runs_of(bids, task=None, **settings):
    dataset = select(index_dataset(bids), task=task)
    return find_runs(RestSettings(**settings), dataset).of(dataset.sessions[0])


def test_a_published_fmriprep_layout_gives_each_run_its_confounds(real_data, tmp_path):
    with tarfile.open(real_data("bids-layouts") / "bids-examples.tar.gz") as archive:
        members = [member for member in archive if "ds000001-fmriprep/sub-10/func" in member.name]
        archive.extractall(tmp_path, members, filter="data")
    root = tmp_path / "bids-examples" / "ds000001-fmriprep"
    for placeholder in root.rglob("*_bold.nii.gz"):
        SERIES.to_filename(placeholder)
    found = runs_of(root, "balloonanalogrisktask", fmriprep=root)
    assert (found.space, found.notes) == ("MNI152NLin2009cAsym", [])
    assert [run["confounds"].name.split("_", 2)[2] for run in found.runs] == [
        f"run-{number}_desc-confounds_timeseries.tsv" for number in (1, 2, 3)
    ]


@pytest.mark.parametrize(
    ("raw", "stem", "confounds"),
    [
        (["run-01"], "run-1", "regressors"),
        (["run-01_echo-1", "run-01_echo-2", "run-01_echo-3"], "run-01", "timeseries"),
        (["dir-AP_part-mag", "dir-AP_part-phase"], "dir-AP_part-mag", "timeseries"),
    ],
)
def test_raw_runs_meet_their_preprocessed_form(tmp_path, write, raw, stem, confounds):
    bids, derived = (tmp_path / name / "sub-01" / "func" for name in ("bids", "fmriprep"))
    write_json(bids / "sub-01_task-rest_bold.json", {"RepetitionTime": 2})
    table = derived / f"sub-01_task-rest_{stem}_desc-confounds_{confounds}.tsv"
    write(table, framewise_displacement=[None, 0.1], **{name: [0, 1e-5] for name in PARAMETERS})
    for entities in raw:
        (bids / f"sub-01_task-rest_{entities}_bold.nii.gz").touch()
    for space in ("echo-2", "space-MNIPediatricAsym_cohort-2", "space-MNI152NLin6Asym_res-02"):
        bold = derived / f"sub-01_task-rest_{stem}_{space}_desc-preproc_bold.nii.gz"
        SERIES.to_filename(bold)
    (run,) = runs_of(tmp_path / "bids", fmriprep=tmp_path / "fmriprep").runs
    assert (run["bold"], run["confounds"], run["tr"]) == (bold, table, 2.0)
    assert read_motion(table, 2)[1].tolist() == [1e-5] * 6


@pytest.mark.parametrize("interpolated", [False, True])
@pytest.mark.parametrize(
    ("tag", "ending", "motion", "fd"),
    [
        ("", "seg-4S156Parcels_stat-mean", "desc-filtered_motion", {"": 0.2}),
        ("", "seg-4S156Parcels_stat-mean", "motion", {"": 0.7, "_filtered": 0.2}),
        ("_hash-e083b4a2", "atlas-4S156Parcels_stat-mean", "motion", {"": 0.2}),
    ],
)
def test_xcpd_gives_its_own_correlations_and_motion(
    tmp_path, plan, run_stages, write, rng, tag, ending, motion, fd, interpolated
):
    censored = np.arange(60) % 10 == 3
    signals = pd.DataFrame(rng.normal(size=(60, 2)) + 9 * censored[:, None], columns=["A", "B-1"])
    stem = f"{tmp_path}/sub-01/func/sub-01{tag}_task-REST"
    kept = signals[interpolated | ~censored].assign(Uncovered=np.nan).add_suffix(tag)
    write(tmp_path / f"{stem}_space-fsLR_{ending}_timeseries.tsv", **kept)
    write(tmp_path / f"{stem}_outliers.tsv", **{f"framewise_displacement{tag}": 1 * censored})
    columns = {f"framewise_displacement{kind}{tag}": [0] + [mm] * 59 for kind, mm in fd.items()}
    write(tmp_path / f"{stem}_{motion}.tsv", **columns)
    stages = plan(tmp_path, rest__timeseries=str(tmp_path))
    outputs = run_stages(stages[:1], tmp_path / "out")["rest-timeseries", "sub-01"]
    features = read_session_features(outputs["features"])
    expected = np.arctanh(signals[~censored].corr().iloc[0, 1])
    assert features.dropna().to_dict() == pytest.approx({"fc_A-B-1": expected})
    assert outputs["covariates"]["mean_fd"] == pytest.approx(0.2)


@pytest.mark.parametrize("delimiter", "\t,")
def test_early_xcpd_tables_have_no_header(tmp_path, rng, delimiter):
    np.savetxt(path := tmp_path / "timeseries.tsv", rng.normal(size=(40, 2)), delimiter=delimiter)
    table = read_region_signals(path, RestSettings())
    assert (len(table), list(table)) == (40, ["region1", "region2"])


def test_a_cohort_never_mixes_xcpds_configurations(tmp_path, plan, write):
    for person, configuration in ("1a", "1b", "2b", "3b", "4a"):
        name = f"sub-{person}_hash-{configuration}_task-rest_space-fsLR_atlas-X_timeseries.tsv"
        write(tmp_path / f"sub-{person}" / "func" / name, A=[1.0], B=[2.0])
    (run,) = runs_of(tmp_path, timeseries=tmp_path).runs
    assert "hash-b" in run["table"].name
    stage = plan(tmp_path, rest__timeseries=str(tmp_path))[0]
    with pytest.raises(InputError, match="hash-b space-fsLR tables, and this has none"):
        stage.check(stage.sessions[3])


def test_dpabis_working_folder_gives_signals_and_motion(tmp_path, plan, run_stages, rng):
    (tmp_path / "bids" / "sub-07").mkdir(parents=True)
    work, signals = tmp_path / "S3_backup" / "work", rng.normal(size=(40, 3))
    files = {
        "Results/ROISignals_FunImgARCWF/ROISignals_Sub_07.txt": signals,
        "FunImgARCovs/ROISignals_Sub_07.txt": signals[:, 1:],
        "RealignParameter/Sub_07/FD_Power_Sub_07.txt": [0] + [0.3] * 39,
    }
    for name, values in files.items():
        (work / name).parent.mkdir(parents=True)
        np.savetxt(work / name, values, "%24.16e", delimiter="\t", newline="\t\n")
    (work / "Results/ROISignals_FunImgARCWF/ROISignals_Sub_07.mat").write_text("MATLAB 7.3")
    stages = plan(tmp_path / "bids", rest__timeseries=str(work))
    outputs = run_stages(stages[:1], tmp_path / "out")["rest-timeseries", "sub-07"]
    expected = np.arctanh(np.corrcoef(signals.T)[np.triu_indices(3, 1)])
    assert read_session_features(outputs["features"]).to_numpy() == pytest.approx(expected)
    assert outputs["covariates"]["mean_fd"] == pytest.approx(0.3)


def test_dpabi_tables_are_found_by_participant_and_session(tmp_path, plan, rng):
    for session in ("ses-1", "ses-2"):
        (tmp_path / "bids" / "sub-07" / session).mkdir(parents=True)
    signals = rng.normal(size=(40, 120))
    first, second = (
        tmp_path / "dpabi" / name / "ROISignals_A" for name in ("Results", "S2_Results")
    )
    for folder in (first, second):
        folder.mkdir(parents=True)
    np.savetxt(first / "ROISignals_sub-07.txt", signals, delimiter="\t")
    savemat(second / "ROISignals_07.mat", {"ROISignals": signals})
    stage = plan(tmp_path / "bids", rest__timeseries=str(tmp_path / "dpabi"))[0]
    assert [session.session_id for session in stage.sessions] == ["ses-1", "ses-2"]
    for path in (*first.iterdir(), *second.iterdir()):
        table = read_region_signals(path, RestSettings(timeseries_columns=(1, 116)))
        assert table["Precentral_R"].tolist() == pytest.approx(signals[:, 1])
        assert list(read_region_signals(path, RestSettings()))[:2] == ["region1", "region2"]


def test_xcpd_needs_one_atlas_and_its_joined_runs_are_passed_over(tmp_path, plan, write):
    for run in ("_run-1", "_run-2", ""):
        for atlas in ("Glasser", "Gordon"):
            name = f"sub-01_task-rest{run}_space-fsLR_seg-{atlas}_stat-mean_timeseries.tsv"
            write(tmp_path / "sub-01" / "func" / name, A=[1.0], B=[2.0])
    with pytest.raises(InputError, match=r"rest\.timeseries_atlas to one of Glasser"):
        plan(tmp_path, rest__timeseries=str(tmp_path))
    dataset = index_dataset(tmp_path)
    finder = find_runs(RestSettings(timeseries=tmp_path, timeseries_atlas="Gordon"), dataset)
    tables = [run["table"].name for run in finder.of(dataset.sessions[0]).runs]
    assert [name.split("_")[2] for name in tables if "Gordon" in name] == ["run-1", "run-2"]
