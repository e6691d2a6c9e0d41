"""The whole resting study on a simulated cohort of raw scans: are the planted effects found?"""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.pages import Rows, cluster_rows, result
from benchmarks.timing import neurosieve
from neurosieve.interfaces.files import read_json, write_json
from neurosieve.interfaces.tables import read_table, write_table
from neurosieve.methods.simulation.bold import Effect, simulate_bold
from neurosieve.methods.simulation.head import Head

PATIENTS, CONTROLS = 20, 10
ILLNESS = (
    Effect("fc", ("Cuneus_L", "Thalamus_R"), 0.7),
    Effect("reho", ("Precuneus_L",), 0.5),
    Effect("falff", ("Putamen_R",), 0.7),
)
RESPONSIVE = ("Insula_L", "Angular_R", "Postcentral_R", "Lingual_L")


def write_cohort(root: Path) -> None:
    """The total score falls with the coupling of `RESPONSIVE`; the other scales are shuffled."""
    rng = np.random.default_rng(0)
    people = [f"sub-{number:02d}" for number in range(PATIENTS + CONTROLS)]
    coupling = rng.uniform(0, 0.9, len(people))
    for number, person in enumerate(people):
        path = root / person / "func" / f"{person}_task-rest_bold.nii.gz"
        if not path.exists():
            effects = [Effect("fc", RESPONSIVE, coupling[number]), *ILLNESS * (number < PATIENTS)]
            run = simulate_bold(Head(number), effects, volumes=240)
            write_json(path.with_name(f"{person}_task-rest_bold.json"), run.metadata)
            run.image.to_filename(path)
    write_json(root / "dataset_description.json", {"Name": "Simulated", "Simulated": True})
    diagnosis = ["patient"] * PATIENTS + ["control"] * CONTROLS
    table = {"participant_id": people, "diagnosis": diagnosis}
    write_table(root / "participants.tsv", pd.DataFrame(table))
    rate = 0.1 + 0.45 * coupling[:PATIENTS] + rng.normal(0, 0.03, PATIENTS)
    scores = pd.DataFrame({"participant_id": people[:PATIENTS]})
    for scale, usual in {"total": 95, "positive": 25, "negative": 25}.items():
        before = np.rint(usual * rng.normal(1, 0.1, PATIENTS))
        own = rate if scale == "total" else rng.permutation(rate)
        scores[f"panss_{scale}_baseline"] = before
        scores[f"panss_{scale}_week8"] = np.rint(before * (1 - own))
    write_table(root / "phenotype" / "panss.tsv", scores)


def planted(work: Path) -> Rows:
    bids, out = work / "rest-cohort", work / "rest-study"
    write_cohort(bids)
    neurosieve("run", bids, out, "--study", "rest-rfe-rf")
    study = out / "group" / "rest-rfe-rf"
    metrics = read_json(study / "results.json")["metrics"]
    yield result("Balanced accuracy", f"{metrics['balanced_accuracy']:.2f}")
    models = {"classification": "the classifier", "panss-total-response": "the total score's model"}
    for stem, model in models.items():
        top = read_table(study / f"important-features/{stem}_top.tsv")["feature"][:5]
        yield result(f"Most important to {model}", ", ".join(f"`{name}`" for name in top))
    yield from cluster_rows(read_table(study / "maps/clusters.tsv").to_dict("records"))
    for row in read_table(study / "response/gains.tsv").to_dict("records"):
        gain = "{gain:.2f} [{gain from:.2f}, {gain to:.2f}]".format_map(row)
        yield {
            "Response": row["scale"],
            "R² from the scans": f"{row['scans']:.2f}",
            "Gain over the clinical model": gain,
        }
