import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from neurosieve.methods.errors import InputError
from neurosieve.methods.stats.settings import StatsSettings
from neurosieve.pipelines.inputs.dataset import Session
from neurosieve.pipelines.stages import fingerprint, limits
from neurosieve.pipelines.stages.scheduler import Scheduler
from neurosieve.pipelines.stages.stage import Stage, in_order


@pytest.fixture
def study(tmp_path, monkeypatch):
    """A stage for each text in `in/`, then one for the cohort, under an awkward path."""
    monkeypatch.syspath_prepend(Path(__file__).parent)
    return ToyStudy(tmp_path / "it's a café")


class ToyStudy:
    def __init__(self, root):
        self.inputs, self.out = root / "in", root / "out"
        self.inputs.mkdir(parents=True)

    def write(self, **texts):
        for name, text in texts.items():
            (self.inputs / f"sub-{name}").write_text(text)

    def stages(self, seed=1):
        sessions = [Session(path.name, None) for path in sorted(self.inputs.iterdir())]
        each = Stage(
            "each",
            "Each",
            "toy_workflows:init_shout_wf",
            lambda job: {"sources": [self.inputs / job.label], "name": f"{job.label}.txt"},
            sessions=sessions,
        )
        everyone = Stage(
            "all",
            "All",
            "toy_workflows:init_shout_wf",
            lambda job: {
                "sources": [o["text"] for o in job.each(each).values()],
                "name": "results.json",
            },
            StatsSettings(seed=seed),
            needs=[each],
        )
        return in_order([everyone])

    def run(self, **changes):
        scheduler = Scheduler(self.out, nprocs=1, memory_gb=8)
        jobs = scheduler.jobs(self.stages(**changes))
        scheduler.run(jobs)
        return scheduler, jobs[-1]

    def missing(self, **changes):
        scheduler = Scheduler(self.out, nprocs=1, memory_gb=8)
        return [job.label for job in scheduler.missing(scheduler.jobs(self.stages(**changes)))]

    @property
    def result(self):
        return (self.out / "results.json").read_text()


def test_only_what_changed_is_out_of_date(study, monkeypatch):
    study.write(a="one", b="two")
    _, cohort = study.run()
    assert (study.result, cohort.methods) == ("ONETWO", "We shouted.")
    study.write(a="one")
    assert study.missing() == []
    assert study.missing(seed=2) == ["cohort"]
    with monkeypatch.context() as patch:
        patch.setattr(fingerprint, "code_digest", lambda module: "a later release")
        assert study.missing() == ["sub-a", "sub-b", "cohort"]
    study.out = Path(shutil.move(study.out, study.out.with_name("moved")))
    assert study.missing() == []
    (study.out / "sub-b.txt").write_text("TW")
    assert study.missing() == ["sub-b", "cohort"]
    study.write(a="eno", c="three")
    scheduler, _ = study.run()
    assert (study.result, scheduler.reused) == ("ENOTWOTHREE", 0)


def test_failures_are_named_and_the_others_go_on(study):
    study.write(a="die", b="refuse", c="crash", d="move", e="fine")
    scheduler, cohort = study.run()
    assert {session.label: reason for session, reason in cohort.exclusions.items()} == {
        "sub-a": "The process was killed, most likely for memory.",
        "sub-b": "This is not a brain.",
        "sub-c": "ZeroDivisionError: a bug (details in logs/each_sub-c.log)",
        "sub-d": "It moved.",
    }
    assert study.result == "FINE"
    assert sorted(path.name for path in study.out.glob("sub-*")) == ["sub-d.txt", "sub-e.txt"]
    study.write(a="a", b="b", c="c")
    scheduler, _ = study.run()
    assert (study.result, scheduler.reused) == ("ABCFINE", 2)


def test_an_added_subject_recomputes_only_itself_and_the_cohort(study):
    study.write(a="one", b="two")
    study.run()
    study.write(c="three")
    assert study.missing() == ["sub-c", "cohort"]
    assert (study.run()[0].reused, study.result) == (2, "ONETWOTHREE")


def test_a_full_disk_is_named_and_leaves_no_partial_file(study):
    study.write(a="fill", b="fine")
    _, cohort = study.run()
    assert ["No space left" in reason for reason in cohort.exclusions.values()] == [True]
    assert not list(study.out.rglob("sub-a.txt"))
    study.write(a="room")
    assert (study.run()[0].reused, study.result) == (1, "ROOMFINE")


def test_a_replaced_or_outdated_result_is_set_aside(study):
    study.write(a="one")
    study.run()
    study.write(a="two")
    study.run()
    assert [path.read_text() for path in study.out.glob("previous/*/*")] == ["ONE"]
    study.write(a="refuse")
    study.run()
    assert not (study.out / "results.json").exists()
    assert sorted(path.read_text() for path in study.out.glob("previous/all*/*")) == ["ONE", "TWO"]
    assert [path.parts[-3] for path in study.out.rglob("sub-a.txt")] == ["previous"]


def test_two_runs_can_share_an_output_folder(study):
    study.write(**dict.fromkeys("abcdef", "x"))
    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(lambda _: study.run()[0], range(2)))
    assert all(manifest.usable for run in runs for manifest in run.finished.values())
    assert (study.result, study.missing()) == ("XXXXXX", [])


def test_studies_that_disagree_on_a_shared_stage_are_refused(study):
    with pytest.raises(InputError, match="shared stage 'all'"):
        in_order([*study.stages(seed=1), *study.stages(seed=2)])


@pytest.mark.parametrize(
    "mention",
    [
        "from neurosieve.area.used.part import x",
        "from neurosieve.area import (\n    used,\n)",
        'import_module("neurosieve.area.used.part")',
    ],
)
def test_the_code_digest_follows_imports_and_no_further(tmp_path, monkeypatch, mention):
    monkeypatch.setattr(fingerprint, "_PACKAGE", tmp_path)
    (tmp_path / "area/used").mkdir(parents=True)
    (tmp_path / "flow.py").write_text(mention)
    digests = []
    for used, unused in ("aa", "ab", "bb"):
        (tmp_path / "area/used/part.py").write_text(used)
        (tmp_path / "unused.py").write_text(unused)
        digests.append(fingerprint.code_digest.__wrapped__("neurosieve.flow"))
    assert digests[0] == digests[1] != digests[2]


def test_defaults_follow_slurms_limits(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "512")
    assert (limits.usable_cores(), limits.usable_memory_gb()) == (1, 0.5)


@pytest.mark.parametrize("file", ["memory.max", "memory/memory.limit_in_bytes"])
def test_defaults_follow_a_containers_memory_limit(tmp_path, monkeypatch, file):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text(f"{2**28}\n")
    monkeypatch.setattr(limits, "_CGROUPS", tmp_path)
    assert limits.usable_memory_gb() == 0.25
