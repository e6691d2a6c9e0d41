"""`neurosieve predict`: a saved model scores new people, from features or from their scans."""

from argparse import Namespace
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from neurosieve.interfaces.files import write_json
from neurosieve.interfaces.freesurfer.cohort import is_freesurfer_output
from neurosieve.interfaces.learning.inputs import Inputs, read_inputs
from neurosieve.interfaces.learning.model_file import load_model
from neurosieve.interfaces.numbers import MISSING_CODES, is_beyond
from neurosieve.interfaces.participants import exclusions_of, join_participants, read_participants
from neurosieve.interfaces.reports.page import SIMULATED
from neurosieve.interfaces.tables import squash, write_table
from neurosieve.methods.errors import InputError, counted
from neurosieve.methods.validation.trained import TrainedModel
from neurosieve.pipelines.console import say
from neurosieve.pipelines.result_folder import publishing

FORMAT_VERSION = 1


def predict(arguments: Namespace) -> int:
    model = load_model(arguments.model)
    first, *others = arguments.input
    with publishing(arguments.out, "predict", ["predictions.json", "predictions.tsv"]) as staging:
        if first.is_dir() and not others and not is_freesurfer_output(first):
            # Imported here: scoring a table needs none of the imaging stages.
            from neurosieve.pipelines.predict_scans import extract_features

            inputs, participants = extract_features(model, first, arguments)
        elif first.name.endswith((".nii", ".nii.gz")):
            raise InputError("Give the BIDS folder that holds the scan, with --participant-label.")
        elif arguments.set:
            raise InputError("--set changes how scans are processed; these are already features.")
        else:
            inputs, participants = read_inputs(arguments.input), None
        if (model.covariates or model.sites) and (table := arguments.participants or participants):
            people = read_participants(table)
            joined = [join_participants(features, people) for features in inputs.features]
            inputs.features = [features for features, _ in joined]
            inputs.exclusions += [one for _, unmatched in joined for one in unmatched]
        _claim_covariates(model, inputs)
        _spell_as_trained(model, inputs)
        _drop_missing_codes(model, inputs)
        scores = model.predict(inputs.features)
        unscored = scores["score"].isna()
        exclusions = inputs.exclusions + exclusions_of(scores[unscored], "has no features")
        write_table(staging / "predictions.tsv", scores[~unscored])
        simulated = model.provenance["simulated"] or inputs.simulated
        sidecar = {
            "format_version": FORMAT_VERSION,
            "model": model.provenance["learning"]["model"],
            "target": model.target,
            "positive": model.classes[1] if model.classes else None,
            "n": scores["participant_id"][~unscored].nunique(),
            "simulated": simulated,
            "exclusions": exclusions,
            "notes": inputs.notes + model.caveats(inputs.features),
        }
        write_json(staging / "predictions.json", sidecar)
    for line in [SIMULATED] * simulated + sidecar["notes"]:
        say(line, "yellow")
    for exclusion in exclusions:
        say(f"Not scored: {exclusion['participant_id']}: {exclusion['reason']}", "red")
    scored = counted(sidecar["n"], "person", "people")
    say(f"Scored {scored} on {model.target}: {arguments.out / 'predictions.tsv'}")
    return int(bool(exclusions))


def _spell_as_trained(model: TrainedModel, inputs: Inputs) -> None:
    """A column that the model lacks by its own name is found in another spelling."""
    for index, (schema, features) in enumerate(zip(model.schemas, inputs.features, strict=False)):
        known = set(schema.names)
        lacking = known - set(features.names)
        spellings = Counter(map(squash, known))
        absent = {squash(name): name for name in lacking if spellings[squash(name)] == 1}
        names = (n if n in known else absent.pop(squash(n), n) for n in features.names)
        inputs.features[index] = replace(features, names=tuple(names))


def _drop_missing_codes(model: TrainedModel, inputs: Inputs) -> None:
    """A few new rows cannot show that 9999 is a code, but the training rows can."""
    for index, (schema, features) in enumerate(zip(model.schemas, inputs.features, strict=False)):
        if schema.usual is not None and features.kind == "table":
            means, deviations = schema.usual
            largest = pd.Series(np.abs(means) + 3 * deviations, schema.names)
            coded = np.isin(features.values, MISSING_CODES)
            coded &= is_beyond(features.values, largest.reindex(features.names).to_numpy())
            inputs.features[index] = replace(
                features, values=np.where(coded, np.nan, features.values)
            )


def _claim_covariates(model: TrainedModel, inputs: Inputs) -> None:
    for name in (*model.covariates, *(["site"] if model.sites else [])):
        try:
            found = inputs.claim(name, "is a covariate")
        except InputError as error:
            raise InputError(
                f"The model adjusts for {name}: give it in the table, or with --participants."
                f" {error}"
            ) from error
        inputs.features = [
            replace(features, rows=features.rows.rename(columns={found: name}))
            for features in inputs.features
        ]
