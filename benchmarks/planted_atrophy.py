"""Whether the VBM study finds planted atrophy, from raw scans to its cluster table.

Half of the simulated heads lose a fifth of the right hippocampus.
"""

from pathlib import Path

import pandas as pd

from benchmarks.pages import Rows, cluster_rows
from benchmarks.timing import fresh, neurosieve
from neurosieve.interfaces.files import write_json
from neurosieve.interfaces.tables import read_table, write_table
from neurosieve.methods.simulation.head import Atrophy, Head

HEADS = 24
ATROPHY = Atrophy("Hippocampus", "right", 0.2)


def simulate(bids: Path, heads: int) -> None:
    rows = []
    for index in range(heads):
        name, patient = f"sub-{index:02d}", index % 2
        (bids / name / "anat").mkdir(parents=True)
        head = Head(index, atrophy=(ATROPHY,) * patient)
        head.t1().to_filename(bids / name / "anat" / f"{name}_T1w.nii.gz")
        rows.append({"participant_id": name, "group": "patient" if patient else "control"})
    write_table(bids / "participants.tsv", pd.DataFrame(rows))
    write_json(bids / "dataset_description.json", {"Name": "Atrophy", "BIDSVersion": "1.10.0"})


def vbm(work: Path) -> Rows:
    simulate(bids := fresh(work), HEADS)
    neurosieve("run", bids, out := fresh(work), "--study", "vbm-svm-rfe", "--target", "group")
    study = out / "group" / "vbm-svm-rfe"
    yield from cluster_rows(read_table(study / "maps" / "clusters.tsv").to_dict("records"))
    table = read_table(study / "parcels" / "features.tsv")
    regions = table["feature"][table["q"] <= 0.05].str.replace(r"^[GW]M_|_\d+$", "", regex=True)
    counts = ", ".join(f"{region} {n}" for region, n in regions.value_counts().items())
    yield {"Significant parcel volumes": len(regions), "By region": counts}
