"""`neurosieve run`: the studies' stages on this machine, then a plain summary."""

from argparse import Namespace
from collections.abc import Sequence

from neurosieve.methods.errors import InputError, counted, listed
from neurosieve.pipelines.check import inspect_sessions, say_inspection
from neurosieve.pipelines.console import progress_bars, say
from neurosieve.pipelines.overview import write_overview
from neurosieve.pipelines.plan import Plan, displaces_cohort, make_plan
from neurosieve.pipelines.stages.limits import usable_cores, usable_memory_gb
from neurosieve.pipelines.stages.scheduler import Scheduler
from neurosieve.pipelines.stages.stage import Stage
from neurosieve.pipelines.summary import summarise


def run(arguments: Namespace) -> int:
    plan = runnable_plan(arguments, arguments.level)
    protect_cohort(plan, arguments)
    scheduler = execute(plan, arguments)
    return summarise(plan, scheduler.finished, scheduler.reused)


def runnable_plan(arguments: Namespace, level: str | None) -> Plan:
    plan = make_plan(arguments, arguments.out, level)
    if plan.unsupported and (arguments.study or not plan.studies):
        lack = f"{arguments.bids} has no scans for {listed(plan.unsupported)}."
        raise InputError(" ".join([lack, *plan.dataset.notes]))
    return plan


def protect_cohort(plan: Plan, arguments: Namespace) -> None:
    """Redoing a few people must not replace everyone's tables and results by accident."""
    if arguments.level is None and displaces_cohort(plan, plan.stages, arguments):
        raise InputError(
            f"{arguments.out} holds cohort results that include other people or sessions. Add"
            " the level `participant` to process only these, or `group` to replace the results"
            " with theirs."
        )


def new_scheduler(plan: Plan, arguments: Namespace) -> Scheduler:
    return Scheduler(
        plan.output_dir,
        arguments.nprocs or usable_cores(),
        arguments.mem or usable_memory_gb(),
        arguments.work_dir,
    )


def fail_faulty_sessions(scheduler: Scheduler, stages: Sequence[Stage]) -> None:
    """Report every fault before any work; the other sessions go on."""
    inspection = inspect_sessions(stages)
    say_inspection(inspection)
    for job in scheduler.jobs(stages):
        if job.unit and (fault := inspection.faults.get((job.stage.name, job.unit))):
            scheduler.fail(job, fault)


def execute(plan: Plan, arguments: Namespace) -> Scheduler:
    stages = plan.stages
    plan.prepare_folder(arguments.work_dir)
    scheduler = new_scheduler(plan, arguments)
    say(f"Running {listed(plan.studies)} on {counted(scheduler.nprocs, 'core')}")
    fail_faulty_sessions(scheduler, stages)
    with progress_bars() as bars:
        # Session stages get a bar each; the many short cohort stages share one.
        bar_of = {
            stage.name: bars.add_task(stage.title, total=len(stage.sessions))
            for stage in stages
            if stage.sessions is not None
        }
        if cohort := [stage.name for stage in stages if stage.sessions is None]:
            bar_of |= dict.fromkeys(cohort, bars.add_task("Cohort stages", total=len(cohort)))
        for name, _ in scheduler.finished:
            bars.advance(bar_of[name])
        scheduler.on_finish = lambda job: bars.advance(bar_of[job.stage.name])
        scheduler.run(scheduler.jobs(stages))
    write_overview(plan, scheduler.finished)
    return scheduler
