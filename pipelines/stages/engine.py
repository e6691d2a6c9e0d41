"""Building a task's Nipype workflow, running it, and reading its outputs."""

import inspect
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nipype import Node, Workflow
from nipype.interfaces.base import DynamicTraitedSpec, SimpleInterface, isdefined
from nipype.interfaces.io import add_traits
from nipype.pipeline.engine.nodes import NodeExecutionError

from neurosieve.methods.errors import InputError
from neurosieve.pipelines.environment import imported
from neurosieve.pipelines.stages.manifest import map_paths

if TYPE_CHECKING:
    from neurosieve.pipelines.stages.task import Task

_EXECUTION = {
    "stop_on_first_crash": True,
    "crashfile_format": "txt",
    "create_report": False,
    "remove_unnecessary_outputs": False,
    "check_version": False,
}
_INPUT_ERROR = re.compile(r"^\s*neurosieve\.methods\.errors\.InputError: (.*)\Z", re.M | re.S)


class Collect(SimpleInterface):
    """Holds the `outputnode`'s values: Nipype drops identity nodes from the graph that it runs."""

    input_spec = DynamicTraitedSpec
    output_spec = DynamicTraitedSpec

    def _run_interface(self, runtime: Any) -> Any:
        return runtime


def run_workflow(task: "Task", output_dir: Path, work: Path) -> tuple[dict[str, Any], str]:
    """Return the `outputnode`'s values and the workflow's account of its methods."""
    inner = _build(task, output_dir)
    outputnode = inner.get_node("outputnode")
    fields = outputnode.inputs.copyable_trait_names() if outputnode else []
    collect = Node(Collect(), name="collect")
    add_traits(collect.inputs, fields)
    outer = Workflow(name="stage", base_dir=str(work))
    outer.add_nodes([inner, collect])
    outer.connect([(inner, collect, [(f"outputnode.{field}", field) for field in fields])])
    outer.config["execution"] = _EXECUTION | {"crashdump_dir": str(work)}
    try:
        graph = outer.run(plugin="Linear")
    except NodeExecutionError as error:
        # A node's exception reaches us only as the text of its traceback.
        if found := _INPUT_ERROR.search(str(error)):
            raise InputError(" ".join(found[1].split())) from error
        raise
    collected = next(node for node in graph if isinstance(node.interface, Collect)).inputs
    outputs = {field: getattr(collected, field) for field in fields}
    methods = inner.visit_desc() if hasattr(inner, "visit_desc") else ""
    return {k: v for k, v in outputs.items() if isdefined(v)}, " ".join(methods.split())


def _build(task: "Task", output_dir: Path) -> Workflow:
    build = imported(task.workflow)
    parameters = inspect.signature(build).parameters
    offered = task.arguments | {
        "output_dir": output_dir,
        "nprocs": task.nprocs,
        "shard": task.shard,
        "checkpoint_dir": task.state("checkpoints") / task.stage,
    }
    workflow = build(**{name: value for name, value in offered.items() if name in parameters})
    inputnode = workflow.get_node("inputnode")
    fields = inputnode.inputs.copyable_trait_names() if inputnode else []
    if unknown := task.arguments.keys() - {*parameters, *fields}:
        raise TypeError(f"{task.workflow} takes no {', '.join(sorted(unknown))}.")
    for name in task.arguments.keys() & set(fields):
        if task.arguments[name] is not None:
            setattr(inputnode.inputs, name, map_paths(task.arguments[name], str))
    return workflow
