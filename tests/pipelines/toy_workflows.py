"""Workflows that cost nothing, for testing how stages run."""

import os
import signal
from pathlib import Path

from nipype.interfaces.base import File, SimpleInterface, TraitedSpec, traits

from neurosieve.methods.errors import InputError
from neurosieve.workflows.single import single_node_wf


class _Inputs(TraitedSpec):
    sources = traits.List(File(exists=True))
    target = traits.Str()


class _Outputs(TraitedSpec):
    text = File(exists=True)
    excluded = traits.Str()


class Shout(SimpleInterface):
    """Joins its sources in capitals, unless they ask for trouble."""

    input_spec = _Inputs
    output_spec = _Outputs

    def _run_interface(self, runtime):
        text = "".join(Path(source).read_text() for source in self.inputs.sources)
        Path(self.inputs.target).write_text(text.upper())
        if text == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if text == "refuse":
            raise InputError("This is not a brain.")
        if text == "fill":
            Path("/dev/full").write_text(text)
        if text == "crash":
            raise ZeroDivisionError("a bug")
        self._results.update(text=self.inputs.target, excluded="It moved." * (text == "move"))
        return runtime


def init_shout_wf(*, output_dir, name, settings=None):
    return single_node_wf("shout", Shout(target=str(output_dir / name)), ["sources"], "We shouted.")
