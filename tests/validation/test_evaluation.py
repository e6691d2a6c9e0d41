import logging

import numpy as np
import pytest
from scipy import stats

from neurosieve.methods.errors import InputError
from neurosieve.methods.validation import runner
from neurosieve.methods.validation.runner import Runner


@pytest.mark.parametrize(
    ("kind", "options", "planted"),
    [
        ("table", {"model": "sbe-svm"}, range(3)),
        ("voxels", {"screening": "clusters", "screening_threshold": 0.01}, range(36)),
        ("covariance", {"model": "linear"}, [1]),
    ],
)
def test_a_planted_effect_is_found_where_it_is(simulate, validate, kind, options, planted):
    found = validate(simulate(kind, effect=2), cv="kfold", folds=4, permutations=9, **options)
    assert found.summary["metrics"]["balanced_accuracy"] > 0.8
    assert found.summary["permutations"]["p"] == 0.1
    assert found.weights[0].argmax() in planted


@pytest.mark.parametrize("patients", [15, 10])
def test_noise_is_at_chance_but_not_as_published(simulate, validate, patients):
    options = {"screening_keep": 10, "as_published": True, "published_shuffles": 1}
    found = []
    for seed in range(20):
        features = simulate(n=30, columns=1000, effect=0, seed=seed)
        features.rows["group"] = np.arange(30) < patients
        found.append(validate(features, **options).summary)
    nested = [one["metrics"]["balanced_accuracy"] for one in found]
    assert np.mean(nested) == pytest.approx(0.5, abs=0.08)
    for leaky in ("metrics", "shuffled"):
        assert np.mean([one["as_published"][leaky]["accuracy"] for one in found]) > 0.8


def test_as_published_sbe_reports_its_own_criterion(simulate, validate):
    options = {"model": "sbe-svm", "class_weight": "none", "as_published": True}
    found = validate(simulate(n=24, effect=0), published_shuffles=1, **options)
    criterion = found.model.branches[0].estimator.criterion_
    assert found.summary["as_published"]["metrics"]["accuracy"] == pytest.approx(criterion)


def test_as_published_elimination_picks_the_size_that_flatters_it(simulate, validate):
    options = {"model": "svm-rfe", "cv": "kfold", "folds": 4, "as_published": True}
    found = validate(simulate(columns=200, effect=0), published_shuffles=1, **options).summary
    assert found["as_published"]["metrics"]["accuracy"] > 0.9 > 0.7 > found["metrics"]["accuracy"]


def test_p_values_of_noise_are_uniform(simulate, validate):
    options = {"cv": "kfold", "folds": 2, "permutations": 9, "statistic": "auc"}
    tables = (simulate(n=24, effect=0, seed=seed) for seed in range(80))
    p = [
        validate(table, seed=seed, **options).summary["permutations"]["p"]
        for seed, table in enumerate(tables)
    ]
    assert stats.chisquare(np.histogram(p, np.arange(0.05, 1.1, 0.2))[0]).pvalue > 0.01


def test_screening_that_leaves_nothing_falls_back_and_is_counted(simulate, validate):
    found = validate(simulate(), screening="fdr", screening_threshold=1e-30, screening_fallback=3)
    screening = found.summary["screening"][0]
    assert (screening["fallbacks"], screening["median_screened"]) == (36, 3)
    assert found.summary["metrics"]["accuracy"] > 0.75


def test_a_table_too_wide_for_the_model_is_screened(simulate, validate):
    wide = simulate(n=20, columns=6902)
    screening = validate(wide, model="sbe-svm", cv="kfold", folds=2).summary["screening"][0]
    assert (screening["method"], screening["median_screened"]) == ("best", 50)
    with pytest.raises(InputError, match="at most"):
        validate(wide, model="sbe-svm", screening="none")


def test_a_site_effect_shows_in_the_baseline_and_is_not_significant(simulate, validate):
    features = simulate(n=48, effect=0, extra=["site"])
    features.rows["site"] = np.repeat(["a", "b"], 24)
    features.rows["group"] = (np.arange(48) % 6 == 0) ^ (np.arange(48) < 24)
    features.values[:24] += 3
    found = validate(features, model="linear", cv="kfold", folds=4, permutations=19).summary
    assert found["metrics"]["accuracy"] > 0.75
    assert found["baselines"]["site"]["metrics"]["accuracy"] == pytest.approx(5 / 6)
    assert found["permutations"]["p"] > 0.1
    assert found["leave_site_out"]["metrics"]["accuracy"] < 0.65


def test_a_site_that_holds_a_whole_group_cannot_be_left_out(simulate, validate):
    features = simulate()
    features.rows["site"] = features.rows["group"]
    found = validate(features).summary
    assert "leave_site_out" not in found
    assert "Leave-site-out was not possible" in found["notes"][0]
    assert found["baselines"]["site"]["metrics"]["accuracy"] == 1
    with pytest.raises(InputError, match="whole group"):
        validate(features, cv="site")


def test_matched_confounds_score_near_chance_and_not_near_zero(simulate, validate):
    features = simulate(n=60, extra=["site"])
    features.rows["sex"] = np.where(np.arange(60) < 30, "F", "M")
    for baseline in validate(features).summary["baselines"].values():
        assert 0.3 < baseline["metrics"]["balanced_accuracy"] <= 0.55
        assert baseline["gain"]["interval"][0] > 0


def test_regressing_out_age_removes_an_effect_that_is_only_age(simulate, validate):
    features = simulate(n=60, effect=0, extra=["age"])
    features.rows["age"] += 35 * (features.rows["group"] == "patient")
    features.values[:] += 0.1 * features.rows[["age"]].to_numpy()
    plain = validate(features).summary
    assert min(one["metrics"]["auc"] for one in (plain, plain["baselines"]["confounds"])) > 0.85
    assert validate(features, covariates="age").summary["metrics"]["auc"] < 0.65


def test_stacking_leans_on_the_set_that_knows(simulate, validate):
    found = validate(simulate(effect=0, seed=1), simulate(effect=2), cv="kfold", folds=4).summary
    noise, signal = (screening["stacking_weight"] for screening in found["screening"])
    assert signal > 3 * noise
    assert found["metrics"]["accuracy"] > 0.85


@pytest.mark.parametrize("effect", [0, 3])
def test_the_gain_over_baseline_columns_is_what_the_features_add(simulate, validate, effect):
    features = simulate(n=60, effect=effect, extra=["age"])
    features.rows["score"] += 0.15 * features.rows["age"]
    options = {"model": "linear", "cv": "kfold", "baseline_columns": "age"}
    baselines = validate(features, target="score", **options).summary["baselines"]
    assert baselines["columns"]["metrics"]["r2"] > 0.5 > 0 > baselines["mean"]["metrics"]["r2"]
    assert (baselines["columns"]["gain"]["interval"][0] > 0.05) == bool(effect)


def test_the_mean_baseline_leaves_the_person_out(simulate, validate):
    features = simulate()
    found = validate(features, target="score", model="knn").summary["baselines"]["mean"]
    expected = features.rows["score"].var(ddof=0) * (36 / 35) ** 2
    assert found["metrics"]["mse"] == pytest.approx(expected)


def test_two_processes_give_one_processs_result_after_saying_how_long(
    simulate, validate, monkeypatch, caplog
):
    options = {"model": "rf", "cv": "kfold", "folds": 3, "repeats": 2, "permutations": 4}
    alone = validate(simulate(), **options)
    monkeypatch.setattr(runner, "_WORTH_A_POOL_SECONDS", 0)
    monkeypatch.setattr(runner, "_WORTH_ANNOUNCING_SECONDS", 0)
    monkeypatch.setattr(logging.getLogger("neurosieve"), "handlers", [caplog.handler])
    with caplog.at_level(logging.INFO, "neurosieve"):
        shared = validate(simulate(), runner=Runner(nprocs=2), **options)
    assert "28 fits to go, about" in caplog.text
    assert "on 2 cores" in caplog.text
    np.testing.assert_array_equal(shared.scores, alone.scores)
    assert shared.null.equals(alone.null)
    assert not np.array_equal(validate(simulate(), seed=1, **options).scores, alone.scores)
