"""The Nipype node that validates a model."""

from pathlib import Path
from typing import Any

from nipype.interfaces.base import File, SimpleInterface, TraitedSpec, isdefined, traits

from neurosieve.interfaces.learning.analysis import Analysis, run_analysis
from neurosieve.interfaces.learning.inputs import Inputs, as_exclusions
from neurosieve.interfaces.participants import first_sessions, read_participants
from neurosieve.interfaces.storage import load_features
from neurosieve.methods.errors import listed
from neurosieve.methods.validation.settings import LearningSettings


class _Inputs(TraitedSpec):
    features = traits.List(File(exists=True), minlen=1, mandatory=True, desc="saved feature sets")
    participants = File(exists=True, desc="the target and covariates, if the sets lack them")
    exclusions = traits.Dict(traits.Str, traits.Str, desc="who was lost earlier, and why")
    analysis = traits.Instance(Analysis, mandatory=True)
    settings = traits.Instance(LearningSettings, mandatory=True)
    output_dir = traits.Instance(Path, mandatory=True)
    nprocs = traits.Int(1, usedefault=True, nohash=True)
    checkpoint_dir = traits.Instance(Path, nohash=True)
    shard = traits.Any(desc="(i, n): do this share of the work, and write no result")


class _Outputs(TraitedSpec):
    results = traits.Str(desc="results.json; empty for a shard")


class CrossValidate(SimpleInterface):
    """Nested validation of a model on each person's first session."""

    input_spec = _Inputs
    output_spec = _Outputs

    def _run_interface(self, runtime: Any) -> Any:
        given = self.inputs
        inputs = Inputs(
            [first_sessions(load_features(path)) for path in given.features],
            as_exclusions(given.exclusions or {}),
        )
        if "session_id" in (rows := inputs.features[0].rows):
            visits = rows.groupby("session_id", sort=False)["participant_id"]
            used = listed(f"{visit} ({listed(people, 3)})" for visit, people in visits)
            inputs.notes.append(f"Each person's first usable session counts: {used}.")
        if isdefined(given.participants):
            inputs.join(read_participants(given.participants))
        results = run_analysis(
            inputs,
            given.analysis,
            given.settings,
            given.output_dir,
            nprocs=given.nprocs,
            checkpoint_dir=given.checkpoint_dir or None,
            shard=given.shard or None,
        )
        self._results["results"] = str(results or "")
        return runtime
