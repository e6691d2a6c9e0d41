import json
from dataclasses import replace

import pandas as pd
import pytest

from neurosieve.interfaces.learning.brain import regions_named
from neurosieve.interfaces.learning.model_file import load_model
from neurosieve.interfaces.learning.sections import result_sections
from neurosieve.interfaces.reports.page import SIMULATED, Notice, Picture
from neurosieve.interfaces.storage import save_features
from neurosieve.methods.images import load
from neurosieve.methods.validation.settings import LearningSettings
from neurosieve.methods.validation.trial import Piece
from neurosieve.workflows.learning import init_analysis_wf


@pytest.fixture
def analyse(tmp_path):
    def run(features, name, settings, **arguments):
        features.rows.to_csv(tmp_path / "participants.tsv", sep="\t", index=False)
        unlabelled = replace(features, rows=features.rows[["participant_id"]])
        folder = tmp_path / name
        workflow = init_analysis_wf(
            settings=settings, output_dir=folder, target="group", **arguments
        )
        workflow.base_dir = tmp_path / f"work-{name}"
        workflow.inputs.inputnode.trait_set(
            features=[str(save_features(unlabelled.take(range(1, 36)), tmp_path / "features"))],
            participants=str(tmp_path / "participants.tsv"),
            exclusions={"sub-00": "Too much motion."},
        )
        workflow.run()
        return folder

    return run


def test_shards_and_a_restart_give_the_plain_runs_result(analyse, simulate, tmp_path, monkeypatch):
    features = simulate("covariance", extra=["site"])
    settings = LearningSettings(permutations=3, as_published=True, published_shuffles=2)
    plain = analyse(features, "plain", settings)
    shared = {"checkpoint_dir": tmp_path / "checkpoints"}
    for index in range(3):
        assert not analyse(features, f"shard{index}", settings, shard=(index, 3), **shared).exists()
    cut_short = min(tmp_path.glob("checkpoints/*/nested*"))
    cut_short.write_bytes(cut_short.read_bytes()[:100])

    redone, run = set(), Piece.run
    monkeypatch.setattr(Piece, "run", lambda piece: redone.add(piece.name) or run(piece))
    assembled = analyse(features, "assembled", settings, **shared)
    assert redone == {cut_short.stem, "nested_draws-0-0_folds-0-0"}  # The second is timed.
    for name in ("results.json", "predictions.tsv", "tables/permutations.tsv", "model.npz"):
        assert (assembled / name).read_bytes() == (plain / name).read_bytes()


def test_a_voxel_result_says_what_was_done_and_shows_where(analyse, simulate, tmp_path):
    (tmp_path / "template.nii.gz").write_bytes(b"the template")
    folder = analyse(
        simulate("voxels", effect=3),
        "out",
        LearningSettings(screening="clusters", cv="kfold", folds=3),
        simulated=True,
        report=False,
        methods_text="Scans were warped.",
        template=tmp_path / "template.nii.gz",
    )
    results = json.loads((folder / "results.json").read_text())
    assert results["exclusions"] == [{"participant_id": "sub-00", "reason": "Too much motion."}]
    assert results["simulated"]
    assert load_model(folder).template.tobytes() == b"the template"
    selected = load(folder / "maps" / "GM_selected.nii.gz").get_fdata()
    assert selected[0].min() == 1
    assert selected[2:].max() == 0
    assert not (folder / "report.html").exists()

    sections = {section.title: section.blocks for section in result_sections(folder)}
    assert sections["Summary"][0] == Notice(SIMULATED)
    assert list(sections)[-1] == "Methods"
    assert sections["Methods"][0] == "Scans were warped."
    assert "clusters of at least 584 mm³ at p < 0.001" in sections["Methods"][1]
    assert "permutations" not in sections["Methods"][1]
    assert "brain.png" in [b.path.name for b in sections["Features"] if isinstance(b, Picture)]


def test_regions_and_edges_are_drawn(analyse, simulate):
    names = ("reho_Insula_L", "fc_Precuneus_R-Insula_L", "fc_Vermis_1_2-Vermis_10", "other")
    features = replace(simulate(columns=4), names=names)
    folder = analyse(features, "out", LearningSettings())
    assert (folder / "figures" / "brain.png").exists()
    assert pd.read_csv(folder / "tables" / "features.tsv", sep="\t")["feature"].iloc[-1] == "other"


def test_region_names_match_whole():
    regions = ["Cerebelum_1", "Cerebelum_10", "Frontal_Sup_L", "Sup_L", "CA1"]
    assert regions_named("fc_Cerebelum_10-Frontal_Sup_L", regions) == regions[1:3]
    assert regions_named("left_CA12", regions) == []
