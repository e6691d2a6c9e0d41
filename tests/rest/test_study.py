"""The cohort stages, from imported region time series."""

import numpy as np
import pandas as pd
import pytest

from neurosieve.interfaces.files import read_json
from neurosieve.interfaces.rest.response import ResponseTable
from neurosieve.interfaces.storage import load_features, save_features
from neurosieve.interfaces.tables import read_table
from neurosieve.methods.features import FeatureSet
from neurosieve.pipelines.studies.context import Contrast

REGIONS = ("Insula_L", "Insula_R", "Cuneus_L", "Cuneus_R", "Angular_L", "Thalamus_R")
PATIENTS, CONTROLS = 16, 6


@pytest.fixture(scope="module")
def study(tmp_path_factory, plan, run_stages, write):
    """Illness couples the cuneus and thalamus. The total score falls with the coupling of the
    insula and angular gyrus; the positive score falls by the same rates, shuffled."""
    root, rng = tmp_path_factory.mktemp("xcpd"), np.random.default_rng(0)
    people = [f"sub-{number:02d}" for number in range(PATIENTS + CONTROLS)]
    coupling = rng.uniform(0, 0.9, len(people))
    for number, person in enumerate(people):
        signals = rng.normal(size=(len(REGIONS), 300))
        signals[4] = coupling[number] * signals[0] + np.sqrt(1 - coupling[number] ** 2) * signals[4]
        signals[5] += (number < PATIENTS) * signals[2]
        stem = f"{root}/{person}/func/{person}_task-rest"
        name = f"{stem}_space-fsLR_seg-AAL_stat-mean_timeseries.tsv"
        write(root / name, **dict(zip(REGIONS, signals, strict=True)))
        fd = 0.8 if number == len(people) - 1 else rng.uniform(0.05, 0.3)
        write(root / f"{stem}_motion.tsv", framewise_displacement=[0, fd, fd], trans_x=[0, 0, 0])
    diagnosis = ["patient"] * PATIENTS + ["control"] * CONTROLS
    write(root / "participants.tsv", participant_id=people, diagnosis=diagnosis)
    rate = 0.1 + 0.8 * coupling[:PATIENTS]
    total, positive = rng.integers(80, 120, PATIENTS), np.r_[7, rng.integers(20, 40, PATIENTS - 1)]
    write(
        root / "phenotype" / "panss.tsv",
        participant_id=people[:PATIENTS] * 2,
        session_id=["ses-week8"] * PATIENTS + ["ses-baseline"] * PATIENTS,
        PANSS_Total=[*(total - rate * (total - 30)), *total],
        panss_pos=[*(positive - rng.permutation(rate) * (positive - 7)), *positive],
    )
    stages = plan(
        root,
        Contrast("diagnosis"),
        rest__timeseries=str(root),
        response__subtract_floor=True,
        learning__model_options={"n_estimators": 30},
    )
    run_stages(stages, root.parent / "rest-out")
    return root.parent / "rest-out" / "group" / "rest-rfe-rf-timeseries"


def test_the_planted_connection_classifies_and_is_named(study):
    results = read_json(study / "results.json")
    assert results["metrics"]["balanced_accuracy"] > 0.9
    assert any("mean FD of 0.80" in entry["reason"] for entry in results["exclusions"])
    top = read_table(study / "important-features" / "classification_top.tsv")
    assert top["regions"][0] == "left cuneus - right thalamus"
    networks = read_table(study / "important-features" / "classification_networks.tsv")
    assert set(networks["network"][:2]) == {"Visual", "Subcortical"}
    assert networks["total (%)"].sum() == pytest.approx(100)


def test_a_planted_response_is_predicted_and_a_shuffled_one_is_not(study):
    gains = read_table(study / "response" / "gains.tsv").set_index("scale")
    assert gains.loc["total", "scans"] > 0.5
    assert gains.loc["total", "gain from"] > 0
    assert gains.loc["positive", "scans"] < 0.1
    assert gains.loc["positive", "gain from"] < 0
    assert gains["n"].tolist() == [PATIENTS, PATIENTS - 1]
    assert (read_table(study / "response" / "paired_tests.tsv")["p"] < 0.001).all()


def test_the_report_has_the_findings_and_names_a_zero_denominator(study):
    page = (study / "report.html").read_text()
    assert "No positive rate, as the denominator is zero: sub-00." in page
    assert all(title in page for title in ("Treatment response", "Head motion", "left insula"))
    assert "no better than chance" in page
    assert "Association, not prediction" not in page
    assert read_table(study / "motion" / "qcfc.tsv")["distance_mm"].between(10, 150).all()


def test_the_matrices_hold_the_tables_correlations(study):
    table = load_features(study.parent / "features" / "rest-timeseries.tsv")
    matrices = load_features(study.parent / "features" / "rest-matrices-timeseries.npy")
    assert matrices.names == REGIONS
    upper = matrices.values.reshape(-1, 6, 6)[:, *np.triu_indices(6, 1)]
    np.testing.assert_allclose(np.arctanh(upper), table.values, atol=1e-5)


def test_scans_before_and_after_are_paired_by_person(tmp_path):
    rows = pd.DataFrame(
        [("sub-1", "ses-end"), ("sub-1", "ses-start"), ("sub-2", "ses-end")],
        columns=["participant_id", "session_id"],
    )
    scans = save_features(
        FeatureSet(np.array([[1.0], [2], [3]]), rows, ("fc_A-B",)), tmp_path / "f"
    )
    records = rows.assign(visit=["follow_up", "baseline", "follow_up"]).to_dict("records")

    def picked(*visits):
        node = ResponseTable(rows=records, scans=scans, visits=list(visits), output_dir=tmp_path)
        found = load_features(node.run(cwd=tmp_path).outputs.features)
        return found.names, found.values.tolist()

    assert picked("baseline") == (("fc_A-B",), [[2]])
    assert picked("baseline", "follow_up") == (("before_fc_A-B", "after_fc_A-B"), [[2, 1]])
