"""classify, regress and predict, from the command line to the files."""

import errno
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock
from sklearn.metrics import roc_auc_score

from neurosieve.interfaces.learning import results as writing
from neurosieve.interfaces.storage import save_features
from neurosieve.methods.validation.trial import Piece

CLASSIFY = "classify table.csv --target group --model svm --out out"


@pytest.fixture
def table(simulate, as_table, tmp_path):
    frame = as_table(simulate(extra=["age", "sex"])).drop(columns="score")
    frame.to_csv(tmp_path / "table.csv", index=False)
    return frame


def test_classify_joins_two_files_and_predict_scores_new_people(cli, table, results, tmp_path):
    people = table[["participant_id", "group", "age", "sex"]].rename(columns={"sex": "Gender"})
    people["participant_id"] = people["participant_id"].str[4:]
    people.loc[2, "group"], people.loc[3, "group"] = "sibling", " PATIENT"
    people[:0:-1].to_csv("people.tsv", sep="\t", index=False)
    features = table.drop(columns=["group", "age", "sex"]).assign(note="ok", ill=np.arange(36) % 2)
    features[:-1].to_csv("features.csv", index=False)
    said = cli(
        "classify features.csv --participants people.tsv --target Group --positive patient"
        " --negative control --covariates gender --model svm-rfe knn --cv kfold --permutations 3"
        " --seed 4 --out out --set learning.folds=3 model_options.step=2"
    )
    found, predictions = results(), pd.read_csv("out/predictions.tsv", sep="\t")
    assert (found["model"], found["n"], found["seed"]) == ("svm-rfe", 33, 4)
    assert {one["participant_id"] for one in found["exclusions"]} == {"sub-00", "sub-02", "35"}
    assert found["excluded_columns"] == {"note": "holds text", "ill": "gives the target away"}
    assert found["baselines"]["confounds"]["columns"] == ["age", "sex"]
    assert list(predictions) == ["participant_id", "truth", "predicted", "score"]
    right = predictions["truth"] == predictions["predicted"]
    assert found["metrics"]["accuracy"] == pytest.approx(right.mean())
    auc = roc_auc_score(predictions["truth"] == "patient", predictions["score"])
    assert found["metrics"]["auc"] == pytest.approx(auc)
    roc = pd.read_csv("out/tables/roc.tsv", sep="\t")
    assert np.trapezoid(roc["true_positive_rate"], roc["false_positive_rate"]) == pytest.approx(auc)
    assert found["comparison"]["knn"]["metrics"] == results("out/knn")["metrics"]
    assert "sub-02 (group is sibling" in said
    report = (tmp_path / "out" / "report.html").read_text()
    assert report.count("data:image/png") == 4
    assert "the regression of sex out of the features" in report

    assert "adjusts for sex" in cli("predict out features.csv --out new", status=2)
    table.loc[5, "x0":] = np.nan
    table.iloc[:, ::-1].to_csv("new.csv", index=False)
    assert "Not scored: sub-05" in cli("predict out/model.npz new.csv --out new", status=1)
    scored = pd.read_csv("new/predictions.tsv", sep="\t").merge(table)
    assert len(scored) == 35
    assert np.mean(scored["predicted"] == scored["group"]) > 0.8
    assert "already holds predictions.tsv" in cli("predict out new.csv --out out", status=2)
    (tmp_path / "bids").mkdir()
    assert "trained on a table" in cli("predict out bids --out scans", status=2)


def test_regress_on_our_own_table_keeps_its_provenance(cli, simulate, results, tmp_path):
    features = simulate(effect=3)
    features.rows["tiv_ml"] = 1400 + 100 * features.values[:, 9]
    save_features(replace(features, provenance={"Engine": "spm"}), tmp_path / "spm")
    save_features(replace(features, provenance={"Engine": "embedded"}), tmp_path / "other")
    cli("regress spm.tsv --target score --model linear --cv kfold --set repeats=2 --out out")
    found, predictions = results(), pd.read_csv("out/predictions.tsv", sep="\t")
    errors = predictions["truth"] - predictions["predicted"]
    assert found["metrics"]["mse"] == pytest.approx(np.mean(errors**2))
    assert found["metrics"]["r2"] > 0.5 > found["baselines"]["confounds"]["metrics"]["r2"]
    assert predictions["repeat"].value_counts().tolist() == [36, 36]
    assert "engine is spm" in cli("predict out other.tsv --out new", status=2)


def test_labels_and_ids_stay_text(cli, table, results, tmp_path):
    labels = {"patient": "=1+1", "control": "<script>$\\x$</script>"}
    table = table.replace(labels | {"sub-01": "@SUM(A1)"}).rename(columns={"x0": "$\\bad$<b>"})
    table.loc[2, ["participant_id", "group"]] = "=<img src=x>", None
    table.to_csv("table.csv", index=False)
    cli(CLASSIFY, "--positive", "=1+1", "--model", "linear")
    report = (tmp_path / "out" / "report.html").read_text()
    assert "<script>" not in report
    assert "&lt;script&gt;" in report
    assert "<img src=x>" not in report
    assert "&lt;img src=x&gt;" in report
    for path in (tmp_path / "out").rglob("*.tsv"):
        assert not re.search(r"(^|\t)[=@]", path.read_text(), re.MULTILINE), path
    assert "\n'@SUM(A1)\t'=1+1\t" in (tmp_path / "out" / "predictions.tsv").read_text()
    assert results()["metrics"]["auc"] > 0.8


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{CLASSIFY} --set permutatons=5", "Did you mean permutations"),
        (f"{CLASSIFY} --set model_options.step=2", "step is not among the model_options"),
        (f"{CLASSIFY} --model svn", "sbe-svm"),
        (f"{CLASSIFY} --covariates agee", "Did you mean age"),
        (f"{CLASSIFY} --target x3", "regress"),
        (f"{CLASSIFY} --out table.csv", "is a file"),
        (
            f"{CLASSIFY.replace('svm', 'knn')} --set model_options.n_neighbors=0",
            "n_neighbors",
        ),
        ("regress table.csv --target age --model sbe-svm --out out", "is a classifier"),
        ("regress table.csv --target group --model svm --out out", "use `classify`"),
        ("predict table.csv table.csv --out out", "not a neurosieve model"),
    ],
)
def test_bad_requests_are_named(cli, table, tmp_path, line, message):
    assert message in cli(line, status=2)
    assert not list(tmp_path.rglob("results.json"))


def test_a_slip_among_numbers_is_not_a_text_column(cli, table):
    table.astype({"x4": str}).replace(str(table["x4"][3]), "failed").to_csv(
        "table.csv", index=False
    )
    assert "'x4' holds numbers, but also failed" in cli(CLASSIFY, status=2)


def test_no_result_is_lost_or_left_half_written(cli, table, results, tmp_path, monkeypatch):
    out = tmp_path / "out"
    out.mkdir()
    (out / "report.html").write_text("mine")
    assert "did not write" in cli(CLASSIFY, status=2)
    (out / "report.html").rename(out / "mine.html")
    cli(CLASSIFY, "--permutations", 2)
    first = results()
    with FileLock(out / ".neurosieve" / "result.lock"):
        assert "Another run" in cli(CLASSIFY, status=2)

    def full_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(writing, "save_model", full_disk)
        cli(CLASSIFY, "--set", "C=0.01", status=1)
    assert results() == first
    with monkeypatch.context() as patch:
        patch.delattr(Piece, "run")
        cli(CLASSIFY, "--permutations", 2)
    assert not (out / "previous").exists()

    table.assign(x0=table["x0"][::-1].to_numpy()).to_csv("table.csv", index=False)
    cli(CLASSIFY)
    assert results("out/previous/1") == first
    assert results()["metrics"] != first["metrics"]
    assert not (out / "figures" / "permutations.png").exists()
    assert (out / "mine.html").read_text() == "mine"


def test_the_schizophrenia_table(cli, real_data, results):
    folder = real_data("mlsp2014-fnc")
    cli(
        "classify --target Class --cv kfold --out out --set folds=3 --model svm-rfe rfe-rf sbe-svm",
        *("--participants", folder / "train_labels.csv", "--seed", 0, folder / "train_FNC.csv"),
    )
    assert results()["groups"] == {"0": 46, "1": 40}
    assert all(model["metrics"]["auc"] > 0.6 for model in results()["comparison"].values())


def test_another_kind_of_fold_does_not_reuse_checkpoints(cli, simulate, as_table, results):
    frame = as_table(simulate(extra=["site"], effect=0.5)).drop(columns="score")
    frame.to_csv("table.csv", index=False)
    cli(CLASSIFY)
    by_site = results()["leave_site_out"]["metrics"]
    cli(f"{CLASSIFY} --cv site")
    assert results()["metrics"] == by_site


def test_row_numbers_and_a_copy_of_the_target_are_caught_despite_gaps(cli, table, results):
    table = table.sort_values("group").reset_index(drop=True)
    table = table.assign(line=np.arange(36), copy=(table["group"] == "patient") * 1.0, dose=0.1)
    table.loc[[0, 35], "copy"] = np.nan
    table.loc[5, "group"], table.loc[::2, "dose"] = None, 0.2
    table.to_csv("table.csv", index=False)
    cli(f"{CLASSIFY} --set optional_covariates=dose")
    assert {"line", "copy", "dose"} <= results()["excluded_columns"].keys()
    assert results()["covariates"] == ["dose"]


@pytest.mark.parametrize(("column", "status"), [("age", 2), ("x0", 0)])
def test_predict_names_a_column_that_is_empty(cli, table, column, status):
    cli(f"{CLASSIFY} --covariates age")
    table.assign(**{column: np.nan}).to_csv("new.csv", index=False)
    assert column in cli("predict out new.csv --out new", status=status)


def test_ids_join_as_text_in_any_order_and_spelling(cli, table, results):
    cli(CLASSIFY)
    people = table[["participant_id", "group", "age", "sex"]][::-1]
    people.assign(participant_id=people["participant_id"].str[4:]).to_csv("people.csv", index=False)
    table.drop(columns=["group", "age", "sex"]).to_csv("table.csv", index=False)
    cli(f"{CLASSIFY} --participants people.csv --out joined")
    assert results("joined")["metrics"] == results()["metrics"]
    assert results("joined")["exclusions"] == []


@pytest.mark.parametrize("again", ["sub-07", "07"])
@pytest.mark.parametrize("name", ["table.csv", "people.csv"])
def test_a_repeated_id_is_named(cli, table, name, again):
    table[["participant_id", "group"]].to_csv("people.csv", index=False)
    rows = pd.read_csv(name)
    rows.loc[8, "participant_id"] = again
    rows.to_csv(name, index=False)
    assert "07" in cli(f"{CLASSIFY} --participants people.csv", status=2)


def test_a_third_group_is_never_a_control(cli, table, results):
    table.loc[[0, 2, 4], "group"] = "Disenrolled"
    table.to_csv("table.csv", index=False)
    assert "Disenrolled" in cli(CLASSIFY, status=2)
    assert "--negative" in cli(f"{CLASSIFY} --positive patient", status=2)
    cli(f"{CLASSIFY} --positive patient --negative control")
    assert results()["groups"] == {"control": 15, "patient": 18}


def test_unusable_columns_of_a_file_are_named_and_change_nothing(cli, table, results):
    cli(f"{CLASSIFY} --out clean")
    ratio = np.where(table.index == 3, np.inf, table["x0"])
    spoilt = table.assign(dx=table["group"], ill=table.index % 2, ratio=ratio, same=7)
    spoilt.to_csv("table.csv", index=False)
    said = cli(CLASSIFY)
    assert results()["metrics"] == results("clean")["metrics"]
    for name in (
        "dx (holds text",
        "ill (gives the",
        "ratio (holds an infinite",
        "same (is constant",
    ):
        assert name in said


def test_a_numeric_target_is_not_its_own_feature(cli, table, results):
    table.assign(group=np.random.default_rng(0).normal(size=36)).to_csv("table.csv", index=False)
    cli("regress table.csv --target group --model linear --out out")
    assert results()["excluded_columns"]["group"] == "is the target"
    assert results()["metrics"]["r2"] < 0.3


def test_long_site_codes_stay_apart(cli, table, results):
    table.assign(site=20_240_001 + table.index // 12).to_csv("table.csv", index=False)
    cli(f"{CLASSIFY} --cv site")
    assert results()["folds"]["count"] == 3


def test_one_of_anything_is_singular(cli, table, tmp_path):
    table.loc[0, "group"] = None
    table[["participant_id", "group", "x0"]].to_csv("table.csv", index=False)
    cli(f"{CLASSIFY} --permutations 1 --set as_published=true published_shuffles=1")
    report = (tmp_path / "out" / "report.html").read_text()
    assert "Of 1 feature," in report
    assert not re.search(r"\b1 (were|features|permutations|shuffles)", report)
    table[:1].to_csv("new.csv", index=False)
    assert "Scored 1 person" in cli("predict out new.csv --out new")


def test_head_size_and_named_columns_are_not_features(cli, table, results):
    noise = np.random.default_rng(0).normal(size=(4, 36))
    table.assign(eTIV=noise[0], PANSS_pos=noise[1], PANSS_neg=noise[2], Scanner=noise[3]).to_csv(
        "table.csv", index=False
    )
    cli(f"{CLASSIFY} --set ignore_columns=[panss*,X3] keep_columns=Age")
    left_out = {"group", "sex", "eTIV", "PANSS_pos", "PANSS_neg", "Scanner", "x3"}
    assert set(results()["excluded_columns"]) == left_out
    assert results()["baselines"]["confounds"]["columns"] == ["sex", "eTIV"]
    assert "No column is left" in cli(f"{CLASSIFY} --set ignore_columns=[x*,panss*]", status=2)
    assert "No column matches" in cli(f"{CLASSIFY} --set ignore_columns=sans*", status=2)


def test_tables_that_disagree_are_named(cli, table):
    people = table[["participant_id", "group", "age"]].copy()
    people.loc[4, "age"] = 71
    people.assign(group=np.arange(36) % 2).to_csv("people.csv", index=False)
    assert "disagree on age: sub-04" in cli(f"{CLASSIFY} --participants people.csv")
    people.loc[2, "group"] = "patient"
    people.to_csv("people.csv", index=False)
    said = cli(f"{CLASSIFY} --participants people.csv", status=2)
    assert "disagree on group: sub-02 (control or patient)" in said


def test_predict_refuses_other_units_and_names_what_it_fills_in(cli, table):
    table.loc[:, "x0":] = 4000 + 400 * table.loc[:, "x0":]
    table.to_csv("table.csv", index=False)
    cli(f"{CLASSIFY} --covariates age")
    table.loc[1, "age"] = np.nan
    table.loc[2, "x0":] *= 2
    table.to_csv("new.csv", index=False)
    said = cli("predict out new.csv --out new")
    assert "age is missing for sub-01" in said and "of sub-02 are unlike any" in said
    table[:3].assign(x1=[4000, 99999, 4100]).to_csv("new.csv", index=False)
    assert "x1 are missing in 1 of 3" in cli("predict out new.csv --out new")
    table.assign(age=12 * table["age"]).to_csv("new.csv", index=False)
    assert "Here age is about" in cli("predict out new.csv --out new", status=2)
    table.loc[:, "x0":] /= 1000
    table.to_csv("new.csv", index=False)
    assert "Check their units" in cli("predict out new.csv --out new", status=2)
