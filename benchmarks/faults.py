"""Kill a run twenty times, kill a worker, and fill the disk; each must end as a clean run."""

import filecmp
import os
import random
import subprocess
import time
from pathlib import Path

import psutil

from benchmarks.data import Unavailable
from benchmarks.pages import Row, Rows, result, rounded
from benchmarks.timing import NEUROSIEVE, fresh
from neurosieve.pipelines.simulated import write_cohort

KILLS = 20


def start(bids: Path, out: Path) -> subprocess.Popen[str]:
    study = ["--study", "vbm-svm-rfe", "--set", "stats.permutations=40", "--nprocs", "2"]
    command = [*NEUROSIEVE, "run", bids, out, *study]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def finish(run: subprocess.Popen[str], status: int) -> str:
    said = run.communicate()[0]
    assert run.returncode == status and "Traceback" not in said, said
    return said


def visible(out: Path) -> set[Path]:
    files = (path.relative_to(out) for path in out.rglob("*") if path.is_file())
    return {file for file in files if not file.parts[0].startswith((".", "logs", "previous"))}


def require_same(out: Path, clean: Path, complete: bool) -> None:
    """Whatever a user can see is the clean run's file, byte for byte."""
    files = {file for file in visible(out) if complete or not file.name.startswith(".")}
    assert not complete or files == visible(clean), files ^ visible(clean)
    different = [file for file in files if not filecmp.cmp(out / file, clean / file, shallow=False)]
    assert not different, different


def kill_runs(bids: Path, out: Path, clean: Path, seconds: float) -> Row:
    """Each run resumes the last, so that the kills fall all over the pipeline."""
    moments, kills, completed = random.Random(0), 0, 0
    while kills < KILLS:
        folder = out / str(completed)
        run = start(bids, folder)
        try:
            run.communicate(timeout=moments.uniform(0.02, 0.3) * seconds)
            completed += 1
        except subprocess.TimeoutExpired:
            run.kill()
            run.communicate()
            kills += 1
        require_same(folder, clean, complete=run.returncode == 0)
    finish(start(bids, folder), 0)
    require_same(folder, clean, complete=True)
    return result(
        f"{KILLS} kills at random moments, over {completed + 1} output folders",
        "After each, every visible file was the clean run's. Each folder ended as the clean run",
    )


def kill_worker(bids: Path, out: Path, clean: Path) -> Row:
    run = start(bids, out)
    while not any(out.glob(".neurosieve/manifests/segment/sub-02.json")):
        time.sleep(0.05)
    workers = [p for p in psutil.Process(run.pid).children() if "spawn_main" in p.cmdline()[-2]]
    workers[0].kill()
    assert "killed, most likely for memory" in finish(run, 1)
    finish(start(bids, out), 0)
    require_same(out, clean, complete=True)
    return result("A killed worker", "It was named, and the rerun ended as the clean run")


def fill_disk(bids: Path, disk: Path, clean: Path) -> Row:
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=12m", "tmpfs", disk], check=True)
    try:
        assert "No space left" in finish(start(bids, disk / "out"), 1)
        subprocess.run(["mount", "-o", "remount,size=2g", disk], check=True)
        finish(start(bids, disk / "out"), 0)
        require_same(disk / "out", clean, complete=True)
    finally:
        subprocess.run(["umount", disk], check=True)
    return result("A full disk", "It was named, and the rerun ended as the clean run")


def recovery(work: Path) -> Rows:
    """Any other ending than the clean run's is an error, so a row is also a passed check."""
    if os.geteuid():
        raise Unavailable("filling a disk mounts a small tmpfs, which needs root.")
    root = fresh(work)
    bids, clean = write_cohort(root / "bids", 8, ["T1w"]), root / "clean"
    started = time.monotonic()
    finish(start(bids, clean), 0)
    seconds = time.monotonic() - started
    yield result("The clean run", f"{rounded(seconds)} wall seconds on two cores")
    yield kill_runs(bids, root / "killed", clean, seconds)
    yield kill_worker(bids, root / "worker", clean)
    yield fill_disk(bids, root / "disk", clean)
