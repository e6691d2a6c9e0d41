"""Every command in the manual runs: `pytest -m manual`.

The demo comes first. Its people then stand for `BIDS`, and its folder for `OUT`, so that each page
computes only what is new. FreeSurfer is a stand-in; Slurm is real, and so is SPM if there is one.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from neurosieve.pipelines.simulated import write_cohort
from tests.freesurfer.conftest import finished_subject, install, stand_in  # noqa: F401
from tests.pipelines.manual import PAGES, ROOT, commands
from tests.spm.conftest import real_spm  # noqa: F401
from tests.subregions.test_atlases import hippo_amyg  # noqa: F401

pytestmark = pytest.mark.manual

PEOPLE = [f"sub-{number:02d}" for number in range(1, 13)]
DEMO = ["demo", "out"]
QUICK_STUDY = [
    *("--set", "rest.motion_regressors=6", "learning.compare=[]"),
    *("learning.published_shuffles=1", "stats.permutations=40"),
]
QUICK = {
    **dict.fromkeys(("check", "run", "submit", "reproduce"), QUICK_STUDY),
    **dict.fromkeys(("classify", "regress"), ("--permutations", 3)),
}


def people(groups=("HC", "SZ")):
    columns = {"diagnosis": groups, "sex": [*"FFMM"], "handedness": [*"RRRRL"]}
    table = pd.DataFrame({name: np.resize(values, 12) for name, values in columns.items()})
    table["age"] = np.random.default_rng(0).integers(20, 60, 12)
    return table.set_axis(pd.Index(PEOPLE, name="participant_id"))


@pytest.fixture(scope="module")
def demo(command, tmp_path_factory):
    assert DEMO in commands(ROOT / "README.md")
    out = tmp_path_factory.mktemp("manual") / "out"
    command("demo", out)
    assert "simulated" in (out / "group/vbm-svm-rfe/report.html").read_text()
    write_cohort(out / "sourcedata/simulated", len(PEOPLE), ["dwi"], nprocs=2)
    return out


@pytest.fixture
def desk(demo, tmp_path, monkeypatch):
    """The current folder holds the files that the manual names."""
    monkeypatch.chdir(tmp_path)
    for name in ("BIDS", "NEW"):
        shutil.copytree(demo / "sourcedata/simulated", name, copy_function=os.symlink)
        Path(name, "participants.tsv").unlink()
        people().to_csv(f"{name}/participants.tsv", sep="\t")
    for person in PEOPLE[1:]:
        shutil.rmtree(f"NEW/{person}")
    Path("NEW/participants.tsv").unlink()
    for name in ("OUT", "out"):
        Path(name).symlink_to(demo)
    for name in ("people.tsv", "new_people.tsv"):
        people().to_csv(name, sep="\t")
    values = np.random.default_rng(0).normal(size=(12, 5))
    features = pd.DataFrame(values, people().index, [*"abc", "response", "panss_total"])
    for name in ("features.csv", "new.csv"):
        features.join(people()["diagnosis"]).to_csv(name)


def provide(words, need):
    """Set up what this command alone needs, and return any options that point at it."""
    line, options = " ".join(words), []
    if "BD" in words:
        people(("HC", "SZ", "BD")).to_csv("BIDS/participants.tsv", sep="\t")
    if words[0] in ("submit", "status"):
        need("slurm")
    if "SUBJECTS_DIR" in line:
        ids = [f"00400{n:02d}" for n in range(12)] if "download" in line else PEOPLE
        subjects = [need("finished_subject")(person) for person in ids]
        Path("SUBJECTS_DIR").unlink(missing_ok=True)
        Path("SUBJECTS_DIR").symlink_to(subjects[0].parent)
    if words[:2] == ["reproduce", "subfields-sbe-svm"]:
        # The demo's folder holds this study's result for other data.
        Path(words[3]).unlink()
        Path(words[3]).symlink_to(need("tmp_path_factory").mktemp("reproduced"))
    if "download" in line and not Path("download").exists():
        write_cobre(Path("download"))
    if "subfields.engine=freesurfer" in words and "FREESURFER_HOME" not in os.environ:
        need("install")()
    if "subfields.atlas=freesurfer" in words:
        options += ["--set", f"subfields.atlas_file={need('hippo_amyg')}"]
    if "AllenAtlas" in line:
        shutil.copytree(need("real_data")("allen-atlas"), ".", dirs_exist_ok=True)
    if "spm.folder" in line:
        spm = need("real_spm")
        options += ["--set", f"spm.folder={spm.folder}", f"spm.runtime={spm.runtime}"]
        options += ["--participant-label", "01", "02", "--nprocs", "2", "participant"]
    return options


def write_cobre(root):
    table = people().rename(columns={"age": "Current Age", "sex": "Gender"})
    table["Subject Type"] = table.pop("diagnosis").map({"HC": "Control", "SZ": "Patient"})
    table["Diagnosis"] = table["Subject Type"].map({"Control": "None", "Patient": "295.3"})
    table.index = [f"00400{n:02d}" for n in range(12)]
    for person, label in zip(PEOPLE, table.index, strict=True):
        (folder := root / "COBRE" / label / "session_1/anat_1").mkdir(parents=True)
        (folder / "mprage.nii.gz").symlink_to(
            Path(f"BIDS/{person}/anat/{person}_T1w.nii.gz").resolve()
        )
    table.to_csv(root / "COBRE_phenotypic_data.csv")


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_the_pages_commands_run(page, desk, command, wait_until, request):
    for words in commands(page):
        if words != DEMO:
            command(*words, *QUICK.get(words[0], ()), *provide(words, request.getfixturevalue))
        if words[0] == "submit":
            wait_until(lambda: not subprocess.getoutput("squeue --noheader"))
            assert "failed" not in command("status", words[2])


def test_the_four_studies_outputs_pass_the_bids_validator(desk, command):
    command("run", "BIDS", "OUT", *QUICK_STUDY)
    validator = Path(sys.executable).with_name("bids-validator-deno")
    offline = os.environ | {"DENO_NO_UPDATE_CHECK": "1"}
    done = subprocess.run(
        [validator, "--json", Path("OUT").resolve()], capture_output=True, env=offline
    )
    report = json.loads(done.stdout)
    assert [one for one in report["issues"]["issues"] if one["severity"] == "error"] == []
    assert len(report["summary"]["subjects"]) == len(PEOPLE)
    assert "anat" in report["summary"]["dataTypes"]


def test_a_new_subject_on_a_saved_template_leaves_the_others_alone(desk, command, demo):
    study = ("--study", "vbm-svm-rfe", "--set", f"vbm.template={demo}/group/templates/vbm.nii.gz")
    command("run", "NEW", "growing", *study)
    first = {path: path.stat().st_mtime_ns for path in Path("growing/sub-01").rglob("*")}
    shutil.copytree("BIDS/sub-02", "NEW/sub-02")
    assert " 2 up to date" in command("run", "NEW", "growing", "participant", *study)
    assert {path: path.stat().st_mtime_ns for path in first} == first
    grown, whole = (
        pd.read_table(f"{out}/group/features/vbm.tsv", index_col=0) for out in ("growing", demo)
    )
    pd.testing.assert_frame_equal(grown, whole[:2])
