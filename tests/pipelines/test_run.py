"""The VBM study from raw simulated scans: on this machine, and on a real Slurm."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from functools import partial
from urllib.parse import unquote

import numpy as np
import pandas as pd
import psutil
import pytest

from neurosieve.methods.images import load, new_image
from neurosieve.pipelines.cluster.submission import submissions

STUDY = ("--study", "vbm-svm-rfe", "--set", "stats.permutations=40")
RESULT = "group/vbm-svm-rfe"
PAGES = [f"{RESULT}/report.html", "group/quality.html", "sub-01.html"]
PROBE = """<script>onload = () => document.title = "broken images: "
    + [...document.images].filter(image => !image.naturalWidth).length
    + ", too wide: " + (document.body.scrollWidth > document.body.clientWidth)</script>"""
WHOLE = "<title>broken images: 0, too wide: false</title>"
CHROMIUM_FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
)


@pytest.fixture(scope="module")
def bids(cohort, tmp_path_factory):
    """The cohort, and two more people: one with an empty file, one whose scan is no brain."""
    root = shutil.copytree(cohort, tmp_path_factory.mktemp("faulty") / cohort.name)
    for label in ("sub-09", "sub-10"):
        (root / label / "anat").mkdir(parents=True)
        with (root / "participants.tsv").open("a") as table:
            table.write(f"{label}\tcontrol\t30\tF\n")
    (root / "sub-09/anat/sub-09_T1w.nii.gz").touch()
    noise = np.random.default_rng(0).uniform(0, 100, (60, 70, 60)).astype(np.float32)
    new_image(noise, np.diag([3.0, 3, 3, 1])).to_filename(root / "sub-10/anat/sub-10_T1w.nii.gz")
    return root


@pytest.fixture(scope="module")
def local(bids, command, tmp_path_factory):
    out = tmp_path_factory.mktemp("local") / "it's out"
    before = snapshot(bids)
    said = command("run", bids, out, *STUDY, "--nprocs", 2, status=1)
    assert snapshot(bids) == before
    return out, said


def snapshot(folder, pattern="*"):
    return {path: path.stat().st_mtime_ns for path in folder.rglob(pattern)}


def results(out):
    return json.loads((out / RESULT / "results.json").read_text())


def test_failed_subjects_are_named_and_the_others_reach_a_result(local):
    out, said = local
    assert "sub-09: sub-09_T1w.nii.gz is empty" in said
    assert "sub-10: " in said.split("Failed")[1]
    assert "simulated" in said
    assert results(out)["n"] == 8
    assert "sub-09" in str(results(out)["exclusions"]) and "sub-10" in str(
        results(out)["exclusions"]
    )
    assert len(pd.read_csv(out / RESULT / "predictions.tsv", sep="\t")) == 8
    assert "simulated" in (out / RESULT / "report.html").read_text()
    quality = pd.read_csv(out / "group/quality.tsv", sep="\t")
    assert set(quality["participant_id"][:2]) == {"sub-09", "sub-10"}


def test_the_planted_atrophy_is_in_the_features(local, cohort):
    out, _ = local
    features = pd.read_csv(out / "group/features/vbm.tsv", sep="\t", index_col=0)
    assert features.shape == (8, 232)
    left_to_right = features["GM_Hippocampus_L"] / features["GM_Hippocampus_R"]
    assert left_to_right[1::2].mean() < 0.9 * left_to_right[::2].mean()
    volumes = pd.read_csv(out / "group/volumes.tsv", sep="\t")
    assert list(volumes) == ["participant_id", "gm_ml", "wm_ml", "csf_ml"]
    grey = load(out / "sub-01/anat/sub-01_label-GM_probseg.nii.gz")
    assert grey.shape == load(cohort / "sub-01/anat/sub-01_T1w.nii.gz").shape
    assert "data:image/png" in (out / "sub-01.html").read_text()


def chromium(page, folder, *flags):
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    (folder / "alone.html").write_text(page)
    flags = [*CHROMIUM_FLAGS, *flags, f"--user-data-dir={folder}/profile"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    address = (folder / "alone.html").as_uri()
    return subprocess.check_output([program, *flags, address], text=True, timeout=300)


@pytest.mark.parametrize("name", PAGES)
def test_a_page_shows_whole_in_a_browser_with_no_other_file(local, tmp_path, name):
    page = (local[0] / name).read_text()
    assert not re.findall(r"<script|<link[^>]+href=\"(?!data:)|src=\"(?!data:)", page)
    links = re.findall(r'<a href="([^"#]+)"', page)
    assert all(((local[0] / name).parent / unquote(link)).exists() for link in links)
    assert WHOLE in chromium(page + PROBE, tmp_path, "--dump-dom")


@pytest.mark.parametrize("name", PAGES)
def test_a_page_fits_a4_and_prints_every_picture(local, tmp_path, name):
    page = (local[0] / name).read_text()
    on_paper = page.replace("@media print", "@media all") + "<style>html { width: 19cm }</style>"
    assert WHOLE in chromium(on_paper + PROBE, tmp_path, "--dump-dom")
    chromium(page, tmp_path, f"--print-to-pdf={tmp_path}/page.pdf")
    printed = (tmp_path / "page.pdf").read_bytes()
    assert printed.startswith(b"%PDF")
    assert printed.count(b"/Subtype /Image") >= len(set(re.findall(r'src="([^"]+)"', page)))


def test_an_unchanged_rerun_recomputes_nothing(local, bids, command):
    out, _ = local
    before = snapshot(out, "*.nii.gz") | snapshot(out / RESULT)
    assert "0 jobs done" in command(bids, out, "group", *STUDY, "--n_cpus", 1, status=1)
    assert snapshot(out, "*.nii.gz") | snapshot(out / RESULT) == before
    assert "8 done, 2 failed" in command("status", out, status=1)
    assert "include other people" in command(
        "run", bids, out, *STUDY, "--participant-label", "01", status=2
    )


def test_a_saved_model_scores_raw_scans(local, cohort, command, tmp_path):
    out, _ = local
    command("predict", out / RESULT, cohort, "--out", tmp_path, "--participant-label", "01", "02")
    predictions = pd.read_csv(tmp_path / "predictions.tsv", sep="\t")
    assert predictions["predicted"].tolist() == ["control", "schizophrenia"]


def test_a_saved_model_refuses_features_that_are_made_otherwise(local, cohort, command, tmp_path):
    out, _ = local
    predict = ("predict", "--out", tmp_path / "scores", out / RESULT)
    for change in ("vbm.template=mni", "vbm.fwhm=4"):
        assert "cannot change" in command(*predict, cohort, "--set", change, status=2)
    table = shutil.copy(out / "group/features/vbm.tsv", tmp_path)
    sidecar = json.loads((out / "group/features/vbm.json").read_text())
    (tmp_path / "vbm.json").write_text(json.dumps(sidecar | {"Template": "mni"}))
    said = command(*predict, table, "--participants", cohort / "participants.tsv", status=2)
    assert f"template is {sidecar['Template']}; for these it is mni" in said


def test_ctrl_c_ends_the_workers_and_a_rerun_resumes(cohort, command, wait_until, tmp_path):
    options = ("--participant-label", "01", "--study", "vbm-svm-rfe", "--set", "vbm.template=mni")
    words = [sys.executable, "-m", "neurosieve.pipelines", "run", cohort, tmp_path, *options]
    # Tests started in the background pass on an ignored SIGINT, which a terminal would not.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, preexec_fn=listen
    ) as run:
        wait_until((tmp_path / ".neurosieve/manifests/vbm-warp/sub-01.json").exists)
        workers = psutil.Process(run.pid).children()
        run.send_signal(signal.SIGINT)
        assert b"Run the same command again" in run.communicate()[1]
    assert run.returncode == 130
    assert not psutil.wait_procs(workers, timeout=60)[1]
    assert " 1 up to date, 0 failed" in command("run", cohort, tmp_path, *options)


def test_slurm_gives_the_local_result_even_after_a_cancelled_task(
    local, bids, command, slurm, wait_until, tmp_path
):
    def queue_is_empty():
        return not subprocess.getoutput("squeue --noheader")

    out = tmp_path / '100% "out" of Zoë\'s'
    (tmp_path / "site.toml").write_text('partition = "test"\ncpus = 1\nshards = 2\n')
    submit = ("submit", bids, out, *STUDY, "--profile", tmp_path / "site.toml")
    scripts = command(*submit, "--dry-run", status=1)
    assert "--array=0-4%100" in scripts and "--array=0-3%100" in scripts
    assert not out.exists()
    assert set(re.findall(r"per-task=(\d+)", command(*submit[:-2], "--dry-run", status=1))) == {
        "1",
        "2",
    }, "no job asks for more than the node's two cores"

    command(*submit, "participant", status=1)
    wait_until((out / ".neurosieve/manifests/segment/sub-03.json").exists)
    subprocess.run(["scancel", f"{submissions(out)[0].batches[0].job_id}_2"], check=True)
    wait_until(queue_is_empty)
    assert "sub-03, segment: failed. It was cancelled." in command("status", out, status=1)

    command(*submit, status=1)
    assert submissions(out)[1].batches[0].tasks == ["sub-03", "sub-10"]
    wait_until(queue_is_empty)
    assert results(out) == results(local[0])
    for name in ("features/vbm.tsv", "vbm-svm-rfe/predictions.tsv", "volumes.tsv"):
        assert (out / "group" / name).read_text() == (local[0] / "group" / name).read_text()


def test_a_nipype_plugin_runs_the_same_stages(local, cohort, command, tmp_path):
    options = ("--participant-label", "01", "--set", "vbm.template=mni", "--plugin", "Linear")
    command("submit", cohort, tmp_path, "participant", "--study", "vbm-svm-rfe", *options)
    assert command("status", tmp_path).count("1 done") == 2
    grey = "sub-01/anat/sub-01_label-GM_probseg.nii.gz"
    assert (tmp_path / grey).read_bytes() == (local[0] / grey).read_bytes()
