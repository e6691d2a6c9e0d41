import shutil
from dataclasses import replace

import pytest

from neurosieve.interfaces.tables import read_table
from neurosieve.pipelines.check import say_grouped
from neurosieve.pipelines.cli import main
from neurosieve.pipelines.inputs.dataset import Session, index_dataset
from neurosieve.pipelines.inputs.selection import select
from neurosieve.pipelines.outdated import still_true
from neurosieve.pipelines.overview import write_overview
from neurosieve.pipelines.plan import Plan
from neurosieve.pipelines.stages.fingerprint import Fingerprints
from neurosieve.pipelines.stages.manifest import Manifest, write_manifest
from neurosieve.pipelines.stages.stage import Stage


@pytest.fixture
def root(tmp_path):
    """`bids`, and an `out` in which an earlier run measured two people."""
    root = tmp_path / "project"
    for person in ("sub-1", "sub-2"):
        scan, result = root / "bids" / person / "scan", root / "out" / person / "result"
        prints = Fingerprints({})
        for path in (scan, result):
            path.parent.mkdir(parents=True)
            path.write_text(path.name)
            prints.file(path)
        files = {f"{person}/result": prints.file(result)}
        manifest = Manifest("done", "", {"volumes": {"gm_ml": 600}}, files, prints.stamps)
        write_manifest(root / "out", "segment", person, manifest)
    return root


def people_with_volumes(root):
    write_overview(Plan(index_dataset(root / "bids"), root / "out"), {})
    return read_table(root / "out" / "group" / "volumes.tsv")["participant_id"].tolist()


def test_earlier_runs_still_count_after_the_folders_have_moved(root):
    assert people_with_volumes(shutil.move(root, root.with_name("moved"))) == ["sub-1", "sub-2"]


@pytest.mark.parametrize("changed", ["bids/sub-1/scan", "out/sub-1/result"])
def test_an_earlier_job_whose_files_have_changed_does_not_count(root, changed):
    (root / changed).write_text("other")
    assert people_with_volumes(root) == ["sub-2"]


@pytest.mark.parametrize("changed", ["out", "copy"])
def test_a_copied_folder_is_judged_by_its_own_files(root, changed):
    out, prints = root / "out", Fingerprints({})
    files = {"sub-2/result": prints.file(out / "sub-2/result")}
    prints.file(out / "sub-1/result")
    shutil.copytree(out, root / "copy")
    (root / changed / "sub-1/result").write_text("other")
    manifest = Manifest("done", "", {}, files, prints.stamps)
    assert still_true(manifest, root / "copy") == (changed == "out")


def test_a_subjects_page_keeps_the_titles_of_an_earlier_runs_stages(root):
    plan = Plan(index_dataset(root / "bids"), root / "out")
    stage = Stage("segment", "Tissue classes", "", dict)
    write_overview(replace(plan, studies={"vbm-svm-rfe": [stage]}), {})
    write_overview(plan, {})
    assert "Tissue classes" in (root / "out" / "sub-1.html").read_text()


def test_whoever_is_excluded_is_marked_and_no_longer_a_failure(root):
    dataset, out = index_dataset(root / "bids"), root / "out"
    first, second = dataset.sessions
    for label in ("sub-1", "sub-gone"):
        write_manifest(out, "warp", label, Manifest("failed", error="It broke."))
    stages = [Stage(name, name, "", dict, sessions=[second]) for name in ("segment", "warp")]
    write_overview(Plan(dataset, out, {"vbm": stages}, left_out={first: "Moved."}), {})
    assert read_table(out / "group/volumes.tsv")["participant_id"].tolist() == ["sub-2"]
    assert read_table(out / "group/quality.tsv")["problem"][0] == "Moved."
    assert main(["status", str(out)]) == 0


@pytest.mark.parametrize("since", ["nothing", "a new report", "new labels"])
def test_an_analysis_that_no_longer_holds_is_set_aside(root, since):
    out, name = root / "out", "group/vbm/response/results.json"
    labels, prints = root / "bids/participants.tsv", Fingerprints({})
    (out / name).parent.mkdir(parents=True)
    for path in (out / name, labels):
        path.write_text("first")
        prints.file(path)
    files = {name: prints.file(out / name)}
    write_manifest(out, "vbm.response", "cohort", Manifest("done", "", {}, files, prints.stamps))
    if since == "new labels":
        labels.write_text("second")
    stages = [Stage("vbm.report", "Report", "", dict)] * (since == "a new report")
    write_overview(Plan(index_dataset(root / "bids"), out, {"vbm": stages}), {})
    (kept,) = out.rglob("results.json")
    assert kept.is_relative_to(out / "previous") == (since != "nothing")


def test_the_test_session_comes_before_the_retest(tmp_path):
    for label in ("retest", "test"):
        (tmp_path / "sub-1" / f"ses-{label}").mkdir(parents=True)
    assert [s.session_id for s in index_dataset(tmp_path).sessions] == ["ses-test", "ses-retest"]


def test_a_note_shared_by_several_people_still_says_which_scan_was_chosen(capsys):
    notes = [(Session(f"sub-{n}", "ses-a"), f"Uses sub-{n}_ses-a_run-2_T1w.nii.") for n in (1, 2)]
    say_grouped("Notes", notes)
    assert "sub-1_ses-a, sub-2_ses-a: Uses *_run-2_T1w.nii." in capsys.readouterr().out


def test_a_t1_in_a_templates_space_is_never_measured(tmp_path):
    for person, space in (("1", "MNI152Lin"), ("1", "anat"), ("2", "MNI152Lin")):
        folder = tmp_path / f"sub-{person}" / "anat"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"sub-{person}_space-{space}_T1w.nii").touch()
    first, second = select(index_dataset(tmp_path)).sessions
    assert (first.t1w.entities["space"], second.t1w) == ("anat", None)
