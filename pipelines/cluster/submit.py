"""`neurosieve submit`: the stages of a run as dependent job arrays."""

from argparse import Namespace
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from neurosieve.interfaces.files import write_text
from neurosieve.methods.errors import InputError, listed
from neurosieve.pipelines.cluster import slurm
from neurosieve.pipelines.cluster.profile import Profile, load_profile
from neurosieve.pipelines.cluster.submission import (
    SUMMARY,
    Batch,
    Submission,
    submissions,
    submissions_folder,
)
from neurosieve.pipelines.console import say
from neurosieve.pipelines.environment import imported
from neurosieve.pipelines.run import (
    fail_faulty_sessions,
    new_scheduler,
    protect_cohort,
    runnable_plan,
)
from neurosieve.pipelines.stages.stage import Job


def submit(arguments: Namespace) -> int:
    profile = load_profile(arguments.profile)
    uses_slurm = arguments.plugin is None
    if uses_slurm and not arguments.dry_run and not slurm.available():
        raise InputError("Slurm's sbatch is not on PATH. For another scheduler, use --plugin.")
    plan = runnable_plan(arguments, arguments.level)
    protect_cohort(plan, arguments)
    scheduler = new_scheduler(plan, arguments)
    scheduler.records_failures = not arguments.dry_run
    if not arguments.dry_run:
        plan.prepare_folder(arguments.work_dir)
    fail_faulty_sessions(scheduler, plan.stages)
    missing = scheduler.missing(scheduler.jobs(plan.stages))
    status = int(any(manifest.status == "failed" for manifest in scheduler.finished.values()))
    limit = slurm.DEFAULT_MAX_ARRAY_SIZE
    if uses_slurm and slurm.available():
        limit = slurm.max_array_size()
        # Slurm accepts a job that no node can hold, and leaves it pending for ever.
        cpus = min(profile.cpus, slurm.most_cpus(profile.partition) or profile.cpus)
        profile = profile.model_copy(update={"cpus": cpus})
    folder = submissions_folder(plan.output_dir) / datetime.now(UTC).strftime("%Y%m%dT%H%M%S.%f")
    submission = Submission(
        folder, arguments.argv, str(Path.cwd()), plan_batches(missing, profile, limit)
    )
    binds = list(
        filter(
            None,
            [Path.cwd(), arguments.bids, arguments.out, arguments.work_dir, arguments.participants],
        )
    )
    if arguments.dry_run:
        for index, batch in enumerate(submission.batches):
            say(f"# Batch {index}, after {listed(batch.after) or 'nothing'}: {listed(batch.tasks)}")
            say(slurm.script(submission, index, profile, binds))
        return status
    submission.log(0, 0).parent.mkdir(parents=True)
    if uses_slurm:
        _send_to_slurm(submission, profile, binds)
    else:
        run_plugin = imported("neurosieve.pipelines.cluster.plugin:run_plugin")
        run_plugin(submission, profile, binds, arguments.plugin)
    say(f"Submitted {len(missing)} jobs; {scheduler.reused} were up to date.")
    say(f"Follow them with: neurosieve status {plan.output_dir}")
    return status


def plan_batches(missing: Sequence[Job], profile: Profile, max_array_size: int) -> list[Batch]:
    batches: list[Batch] = []

    def add(name: str, tasks: list[str], after: set[str], **resources: Any) -> None:
        before = [index for index, batch in enumerate(batches) if batch.stage in after]
        for start in range(0, len(tasks), max_array_size):
            batches.append(Batch(name, tasks[start : start + max_array_size], before, **resources))

    for stage in dict.fromkeys(job.stage for job in missing):
        needs = {needed.name for needed in stage.upstream}
        size = {"memory_gb": stage.memory_gb, "minutes": stage.minutes}
        if stage.shardable and profile.shards > 1:
            shards = [f"{shard}/{profile.shards}" for shard in range(profile.shards)]
            add(stage.name, shards, needs, sharded=True, **size)
        labels = [job.label for job in missing if job.stage is stage]
        add(
            stage.name,
            labels,
            needs | {stage.name},
            cpus=profile.cpus if stage.parallel else 1,
            **size,
        )
    add(SUMMARY, ["cohort"], {batch.stage for batch in batches})
    return batches


def _send_to_slurm(submission: Submission, profile: Profile, binds: Sequence[Path]) -> None:
    # Jobs that are still queued for this folder go first, so that nothing is computed twice.
    queued = {job for job, _ in slurm.queue()}
    earlier = [
        b.job_id
        for s in submissions(submission.output_dir)
        for b in s.batches
        if b.job_id in queued
    ]
    submission.save()
    try:
        for index, batch in enumerate(submission.batches):
            path = submission.script(index)
            write_text(path, slurm.script(submission, index, profile, binds))
            after = [submission.batches[before].job_id for before in batch.after] or earlier
            batch.job_id = slurm.sbatch(path, after)
    except (InputError, KeyboardInterrupt):
        slurm.scancel([batch.job_id for batch in submission.batches if batch.job_id])
        raise
    finally:
        submission.save()
