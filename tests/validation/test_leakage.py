"""Nothing about a held-out person may reach the model that scores them."""

import dataclasses
from dataclasses import replace

import numpy as np
import pytest

from neurosieve.methods.learning.core.base import Learner
from neurosieve.methods.validation.cohort import make_cohort
from neurosieve.methods.validation.models import MODELS
from neurosieve.methods.validation.procedure import Trainer
from neurosieve.methods.validation.sample import coding_of, encode
from neurosieve.methods.validation.settings import LearningSettings

QUICK = {"n_estimators": 10, "population": 4, "generations": 2, "epochs": 3}
ADJUSTED = {"covariates": ("age", "sex")}
STEPS = {
    "imputation and standardisation": (["table"], {}),
    "min-max scaling": (["table"], {"scaling": "minmax"}),
    "covariate regression": (["table"], ADJUSTED),
    "ComBat": (["table"], {"harmonisation": "combat", **ADJUSTED}),
    "p screening": (["table"], {"screening": "p", "screening_threshold": 0.3, **ADJUSTED}),
    "FDR screening": (["table"], {"screening": "fdr", "screening_threshold": 0.5}),
    "fallback": (
        ["table"],
        {"screening": "p", "screening_threshold": 1e-30, "screening_fallback": 6},
    ),
    "best k": (["voxels"], {"screening_keep": 50, "harmonisation": "combat"}),
    "clusters": (["voxels"], {"screening": "clusters", "screening_threshold": 0.05, **ADJUSTED}),
    "choice of C": (["table"], {"C": (0.01, 0.1, 1, 10)}),
    "tangent space": (["covariance"], {"model": "linear", "screening_keep": 6}),
    "stacking": (["table", "voxels", "covariance"], {"screening_keep": 6}),
}
CASES = [
    *(pytest.param(*step, "group", id=name) for name, step in STEPS.items()),
    *(pytest.param(["table"], {"model": name}, "group", id=name) for name in MODELS),
    *(
        pytest.param(["table"], {"model": name, "screening_keep": 6}, "score", id=f"regress {name}")
        for name, model in MODELS.items()
        if model.regressor
    ),
    pytest.param(["table"], {"baseline_columns": "age"}, "score", id="baseline offset"),
]
HELD_OUT = np.array([4, 5, 17])


def state(fitted):
    """Every number that a fitted procedure holds."""
    if dataclasses.is_dataclass(fitted) or isinstance(fitted, Learner):
        return state(list(vars(fitted).values()))
    if isinstance(fitted, list | tuple):
        return np.concatenate([[], *map(state, fitted)])
    return np.empty(0) if fitted is None or isinstance(fitted, str) else np.ravel(fitted)


def disturbed(features):
    values = features.values.copy()
    values[HELD_OUT] *= 30
    values[HELD_OUT[0], 1] = np.nan
    return replace(features, values=values)


@pytest.mark.parametrize(("kinds", "options", "target"), CASES)
def test_held_out_people_change_nothing_in_their_fold(simulate, kinds, options, target):
    sets = [simulate(kind, effect=0.8, extra=["age", "sex", "site"]) for kind in kinds]
    sets[0].values[[0, 9], 2] = np.nan
    sets[0].rows.loc[2, "age"] = np.nan
    settings = LearningSettings(model_options=QUICK, **options)
    cohort = make_cohort(sets, target, settings, continuous=target == "score")
    sample = cohort.sample
    if settings.baseline_columns:
        sample = replace(sample, offset=encode(cohort.rows, coding_of(cohort.rows, ["age"])))
    train = np.delete(np.arange(36), HELD_OUT)

    def fit(sample, target, rows=train):
        return Trainer(sample, settings).fit(target, rows, seed=3)

    fitted = fit(sample, sample.target)
    relabelled = sample.target.copy()
    relabelled[HELD_OUT] = 1 - relabelled[HELD_OUT]
    refitted = fit(sample, relabelled)
    np.testing.assert_array_equal(state(refitted), state(fitted))
    np.testing.assert_array_equal(refitted.score(sample, HELD_OUT), fitted.score(sample, HELD_OUT))

    covariates, sites = sample.covariates.copy(), sample.sites.copy()
    covariates[HELD_OUT] += 50
    sites[HELD_OUT] = 0
    features = tuple(map(disturbed, sample.features))
    changed = replace(sample, features=features, covariates=covariates, sites=sites)
    np.testing.assert_array_equal(state(fit(changed, sample.target)), state(fitted))
    # The comparison has teeth: with those people in training, the model does change.
    assert not np.array_equal(state(fit(sample, sample.target, np.arange(36))), state(fitted))


def test_in_the_whole_loop_a_persons_label_never_changes_their_score(simulate, validate):
    features = simulate(columns=80, effect=0.3, extra=["age"])
    options = {"model": "svm-rfe", "screening_keep": 10, "covariates": "age"}
    before = validate(features, **options).scores[0]
    features.rows.loc[6, "group"] = "patient"
    after = validate(features, **options).scores[0]
    assert after[6] == before[6]
    assert np.mean(after != before) > 0.9


@pytest.mark.parametrize("adjustment", [{"covariates": "age"}, {"harmonisation": "combat"}])
@pytest.mark.parametrize("cells", ["missing", "tied"])
def test_adjusting_does_not_write_the_confound_into_noise(simulate, validate, cells, adjustment):
    features, rng = simulate(n=200, columns=30, effect=0), np.random.default_rng(1)
    patient = features.rows["group"] == "patient"
    features.rows["age"] = rng.normal(35 + 15 * patient, 8)
    features.rows["site"] = np.where(rng.random(200) < 0.15 + 0.7 * patient, "a", "b")
    features.values[rng.random((200, 30)) < 0.5] = np.nan if cells == "missing" else 0
    options = {"model": "rf", "cv": "kfold", "folds": 5, "model_options": {"n_estimators": 50}}
    assert validate(features, **options, **adjustment).summary["metrics"]["auc"] < 0.62
