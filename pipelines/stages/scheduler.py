"""Running stages on this machine: each job as soon as what it needs is there."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from multiprocessing.connection import wait
from pathlib import Path

from neurosieve.methods.errors import InputError
from neurosieve.pipelines.console import say
from neurosieve.pipelines.inputs.dataset import Session
from neurosieve.pipelines.stages.manifest import Manifest
from neurosieve.pipelines.stages.stage import Job, Stage
from neurosieve.pipelines.stages.task import Task, record, set_aside
from neurosieve.pipelines.stages.worker import Worker


@dataclass
class Scheduler:
    output_dir: Path
    nprocs: int
    memory_gb: float
    work_dir: Path | None = None
    finished: dict[tuple[str, Session | None], Manifest] = field(default_factory=dict)
    reused: int = 0
    """How many jobs were up to date."""
    on_finish: Callable[[Job], None] = lambda job: None
    records_failures: bool = True
    _running: dict[Worker, tuple[Job, Task]] = field(default_factory=dict)
    _idle: list[Worker] = field(default_factory=list)

    def jobs(self, stages: Sequence[Stage]) -> list[Job]:
        return [Job(stage, unit, self.finished) for stage in stages for unit in stage.units]

    def run(self, jobs: Sequence[Job], shard: tuple[int, int] | None = None) -> None:
        """Run the jobs that have not finished. They come in order, each after what it needs."""
        waiting = {job: set(job.prerequisites) for job in jobs if not self._has_finished(job)}
        ready: list[tuple[Job, Task]] = []
        try:
            while True:
                for job, prerequisites in list(waiting.items()):
                    if prerequisites <= self.finished.keys():
                        del waiting[job]
                        if task := self._prepare(job):
                            ready.append((job, replace(task, shard=shard)))
                self._start(ready)
                if not self._running:
                    return
                self._wait()
        finally:
            for worker in (*self._idle, *self._running):
                worker.stop()
            self._idle.clear()

    def missing(self, jobs: Sequence[Job]) -> list[Job]:
        """Without running any: the jobs that are out of date, or that come after one that is."""
        return [
            job
            for job in jobs
            if not self._has_finished(job)
            and (not set(job.prerequisites) <= self.finished.keys() or self._prepare(job))
        ]

    def fail(self, job: Job, error: str) -> None:
        self._give_up(job, Manifest("failed", error=error))

    def _give_up(self, job: Job, manifest: Manifest) -> None:
        # On a full disk the failure is still reported, and the job is not marked as done.
        with contextlib.suppress(OSError):
            if self.records_failures:
                stored = record(self.output_dir, job.stage.name, job.label, manifest)
                # A session that only waits for a cohort stage keeps its files.
                if job.unit is None or manifest.error or job.unit in job.exclusions:
                    set_aside(self.output_dir, job.stage.name, stored.files)
        self._finish(job, manifest)

    def _has_finished(self, job: Job) -> bool:
        return (job.stage.name, job.unit) in self.finished

    def _finish(self, job: Job, manifest: Manifest) -> None:
        self.finished[job.stage.name, job.unit] = manifest
        self.on_finish(job)

    def _prepare(self, job: Job) -> Task | None:
        """The task to run, unless the job ends here."""
        if job.blocked:
            self._give_up(job, Manifest("skipped"))
            return None
        try:
            task = Task.of(job, self.output_dir, self.work_dir)
            current = task.current()
        except (InputError, PermissionError) as error:
            self.fail(job, str(error))
            return None
        if current is None:
            return task
        self.reused += 1
        self._finish(job, current)
        return None

    def _start(self, ready: list[tuple[Job, Task]]) -> None:
        while ready:
            cores = self.nprocs - sum(task.nprocs for _, task in self._running.values())
            memory = self.memory_gb - sum(
                job.stage.memory_gb * task.nprocs for job, task in self._running.values()
            )
            job, task = ready[0]
            room = min(cores, int(memory // job.stage.memory_gb))
            if room < 1 and self._running:
                return
            share = max(1, room // len(ready)) if job.stage.parallel else 1
            del ready[0]
            self._idle = [worker for worker in self._idle if worker.alive]
            worker = self._idle.pop() if self._idle else Worker()
            self._running[worker] = job, replace(task, nprocs=share)
            worker.send(self._running[worker][1])

    def _wait(self) -> None:
        signals = wait([item for w in self._running for item in (w.connection, w.sentinel)])
        for worker in [
            w for w in self._running if w.connection in signals or w.sentinel in signals
        ]:
            job, task = self._running[worker]
            message = worker.receive()
            if isinstance(message, str):
                say(f"{job.stage.title}: {message}")
                continue
            del self._running[worker]
            self._idle.append(worker)
            if message.status == "failed" and task.shard is None:
                self.fail(job, message.error)
            else:
                self._finish(job, message)
