import json
import tarfile

import pytest
from bids import BIDSLayout

from neurosieve.interfaces.files import write_json
from neurosieve.interfaces.participants import split_name
from neurosieve.methods.errors import InputError
from neurosieve.pipelines.cli import main, parse
from neurosieve.pipelines.inputs.dataset import index_dataset
from neurosieve.pipelines.inputs.selection import select
from neurosieve.pipelines.plan import make_plan
from neurosieve.pipelines.stages.manifest import Manifest, write_manifest


def dataset_of(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return index_dataset(root)


def test_sessions_come_in_the_order_of_the_visits(tmp_path):
    labels = ["post", "pre", "10", "2"]
    dataset = dataset_of(tmp_path, *(f"sub-1/ses-{s}/anat/sub-1_ses-{s}_T1w.nii" for s in labels))
    assert [s.session_id for s in dataset.sessions] == ["ses-pre", "ses-2", "ses-10", "ses-post"]


def test_a_follow_up_comes_last_and_the_order_is_noted(tmp_path):
    names = (f"sub-1/ses-{s}/anat/sub-1_ses-{s}_T1w.nii" for s in ("followup", "intake"))
    first, _ = select(dataset_of(tmp_path, *names)).sessions
    assert "first usable of ses-intake, ses-followup" in first.notes[0]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("sub-HC_01/anat/sub-HC_01_T1w.nii", "sub- label may hold only"),
        ("sub-2019-01/anat/sub-2019-01_T1w.nii", "sub- label may hold only"),
        ("sub-1/ses-week_8/anat/sub-1_ses-week_8_T1w.nii", "ses- label may hold only"),
        ("sub-9/anat/sub-1_T1w.nii", "sub-1_T1w.nii is in the folder of sub-9"),
        ("sub-1/ses-b/dwi/sub-1_ses-a_dwi.nii", "holds ses-a, ses-b"),
    ],
)
def test_a_name_that_would_write_over_anothers_files_is_a_fault(tmp_path, capsys, name, cause):
    dataset_of(tmp_path, name)
    assert main(["check", str(tmp_path)]) == 1
    assert cause in capsys.readouterr().out


def test_the_exclusion_list_names_people_sessions_and_files(tmp_path):
    scans = (
        f"sub-{n}/ses-{s}/anat/sub-{n}_ses-{s}_run-{run}_T1w.nii"
        for n in (1, 2, 3)
        for s in "ab"
        for run in (1, 2)
    )
    dataset_of(tmp_path, *scans)
    lines = ["1 moved", "sub-2,ses-b,ringing", "sub-3/ses-a/anat/sub-3_ses-a_run-1_T1w.nii"]
    (path := tmp_path / "bad.txt").write_text("\n".join(lines))
    request = parse(["check", str(tmp_path), "--study", "vbm-svm-rfe", "--set", f"exclude={path}"])
    plan = make_plan(request, tmp_path / "out")
    used = {session.label: session.t1w.entities["run"] for session in plan.stages[0].sessions}
    assert used == {"sub-2_ses-a": "1", "sub-3_ses-a": "2", "sub-3_ses-b": "1"}
    assert [why.split()[-1] for why in plan.left_out.values()] == ["moved", "moved", "ringing"]


@pytest.mark.parametrize(
    ("recorded", "options", "gathers"),
    [
        (["sub-1_ses-a", "sub-1_ses-b"], ["--session-label", "b"], False),
        (["sub-7"], [], False),
        (["sub-1_ses-b"], ["--session-label", "b"], True),
        (["sub-1_ses-a", "sub-7"], [], True),
        (["sub-1_ses-a", "sub-7", "sub-8"], [], False),
    ],
)
def test_a_part_never_replaces_the_cohorts_table(tmp_path, recorded, options, gathers):
    dataset_of(tmp_path, *(f"sub-1/ses-{s}/anat/sub-1_ses-{s}_T1w.nii" for s in "ab"))
    out = tmp_path / "derivatives"
    rows = [split_name(label) for label in recorded]
    write_json(out / "table.json", {"Rows": rows})
    manifest = Manifest("done", outputs={"features": out / "table.tsv"})
    write_manifest(out, "features-subfields", "cohort", manifest)
    request = parse(["check", str(tmp_path), "--study", "subfields-sbe-svm", *options])
    assert any(stage.gathers for stage in make_plan(request, out, "participant").stages) == gathers


def test_the_rules_for_several_scans(tmp_path):
    dataset = dataset_of(
        tmp_path,
        *(f"sub-1/anat/sub-1_run-{run}_T1w.nii.gz" for run in (10, 2)),
        "sub-1/anat/._sub-1_T1w.nii.gz",
        "sub-1/func/sub-1_task-nback_bold.nii",
        *(
            f"sub-1/func/sub-1_task-rest_run-{run}_echo-{echo}_part-{part}_bold.nii"
            for run in (1, 2)
            for echo in (1, 2, 3)
            for part in ("mag", "phase")
        ),
    )
    (session,) = select(dataset).sessions
    assert session.t1w.path.name == "sub-1_run-2_T1w.nii.gz"
    assert [scan.path.name for scan in session.bold] == [
        f"sub-1_task-rest_run-{run}_echo-2_part-mag_bold.nii" for run in (1, 2)
    ]
    assert len(session.notes) == 2
    (tmp_path / "filter.json").write_text(json.dumps({"t1w": {"run": 10}, "bold": {"run": None}}))
    (session,) = select(dataset, task="nback", filter_file=tmp_path / "filter.json").sessions
    assert (session.t1w.entities["run"], len(session.bold)) == ("10", 1)


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ({"participants": ["1", "02"]}, "no sub-02. It has sub-1"),
        ({"sessions": ["a"]}, "no ses-a"),
        ({"task": "rest"}, "Tasks here: nback"),
    ],
)
def test_a_choice_that_matches_nothing_is_refused(tmp_path, choice, cause):
    with pytest.raises(InputError, match=cause):
        select(dataset_of(tmp_path, "sub-1/func/sub-1_task-nback_bold.nii"), **choice)


def test_scans_and_inherited_metadata_agree_with_pybids(real_data, tmp_path):
    with tarfile.open(real_data("bids-layouts") / "bids-examples.tar.gz") as archive:
        chosen = [m for m in archive if "ds114" in m.name.split("/")]
        archive.extractall(tmp_path, chosen, filter="data")
    root = next(tmp_path.rglob("ds114"))
    layout = BIDSLayout(root, validate=False)
    scans = [
        scan for s in index_dataset(root).sessions for scans in s.scans.values() for scan in scans
    ]
    assert sorted(str(s.path) for s in scans) == sorted(
        layout.get(extension=".nii.gz", return_type="file")
    )
    for scan in scans:
        assert scan.metadata == layout.get_metadata(scan.path)
        if scan.entities["suffix"] == "dwi":
            assert str(scan.companion(".bvec")) == layout.get_bvec(scan.path)
