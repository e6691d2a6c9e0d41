import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

from neurosieve.methods.errors import InputError
from neurosieve.methods.stats.design import make_design
from neurosieve.methods.stats.fold_glm import FoldGLM
from neurosieve.methods.stats.glm import Fit, fdr, fit_glm


@pytest.fixture
def values(people):
    rng = np.random.default_rng(1)
    values = rng.normal(size=(40, 6)) + people[["patient"]].to_numpy() * np.linspace(-1, 1, 6)
    values[:, 2] += 1e6
    values[[3, 8, 9], 4] = np.nan
    return values


def test_t_matches_statsmodels_with_text_covariates_and_missing_cells(people, values):
    fit = fit_glm(values, make_design(people.patient, people[["age", "sex", "scanner"]]))
    for column, y in enumerate(values.T):
        reference = smf.ols("y ~ patient + age + sex + scanner", people.assign(y=y)).fit()
        assert fit.statistic[column] == pytest.approx(reference.tvalues["patient"], rel=1e-6)
        assert fit.p[column] == pytest.approx(reference.pvalues["patient"], rel=1e-5)
        assert fit.dof[column] == reference.df_resid
    assert np.array_equal(fit.passes(0.05), fit.p < 0.05)
    for count in range(1, 7):
        assert np.array_equal(fit.strongest(count), np.sort(np.argsort(fit.p)[:count]))


def test_three_groups_give_statsmodels_f(people, values):
    fit = fit_glm(values, make_design(people.scanner, people[["age"]]))
    for column, y in enumerate(values.T):
        full = smf.ols("y ~ scanner + age", people.assign(y=y)).fit()
        f, p, _ = full.compare_f_test(smf.ols("y ~ age", people.assign(y=y)).fit())
        assert (fit.statistic[column], fit.p[column]) == pytest.approx((f, p), rel=1e-5)


def test_the_first_category_is_the_reference(people, values):
    names = np.where(people.patient, "a patient", "control")
    groups = pd.Categorical(names, ["control", "unused", "a patient"])
    expected = stats.ttest_ind(values[1::2, :4], values[::2, :4]).statistic
    assert fit_glm(values[:, :4], make_design(groups)).statistic == pytest.approx(expected)


def test_redundant_covariates_change_nothing(people, values):
    plain = people[["age", "sex"]]
    padded = plain.assign(months=people.age * 12, one=0.1, empty=np.nan, word="x", again=people.sex)
    fits = [fit_glm(values, make_design(people.patient, table)) for table in (plain, padded)]
    assert fits[1].statistic == pytest.approx(fits[0].statistic)
    assert np.array_equal(fits[0].dof, fits[1].dof)


def test_columns_with_nothing_to_test_have_p_one(people):
    one_group = np.where(people.patient, people.age**2, np.nan)
    values = np.c_[np.zeros(40), np.full(40, 0.1), np.full(40, np.nan), people.age, one_group]
    fit = fit_glm(values.astype(np.float32), make_design(people.patient, people[["age"]]))
    assert fit.statistic.tolist() == [0] * 5
    assert fit.p.tolist() == [1] * 5


def test_a_copy_of_the_target_is_finite_and_significant(people):
    fit = fit_glm(people[["patient"]].to_numpy(), make_design(people.patient))
    assert 1e4 < fit.statistic[0] < np.inf


@pytest.mark.parametrize(
    ("target", "covariates", "message"),
    [
        ([1, 1, 1, 1], {}, "one value only"),
        (list("aaaa"), {}, "one value only"),
        ([0, 0, 1, 1], {"site": list("aabb")}, r"\(site\) determine the target"),
        ([0, 1, 0, 1], {"a": [1, 2, 4, 3], "b": [5, 1, 1, 2]}, "4 participants are too few"),
        ([0, 1, None, 1], {}, "target has missing"),
        ([0, 1, 0, 1], {"age": [1, 2, np.inf, 3]}, "age has infinite"),
        ([0, 1] * 6, {"age": [*map(str, range(11)), "old"]}, "age mixes numbers with text: 'old'"),
    ],
)
def test_impossible_designs_are_named(target, covariates, message):
    with pytest.raises(InputError, match=message):
        make_design(target, pd.DataFrame(covariates, index=range(len(target))))


def test_fdr_matches_scipy_and_passes_over_missing_tests():
    p = np.random.default_rng(0).random(200) ** 3
    adjusted = fdr(np.r_[np.nan, p])
    assert np.isnan(adjusted[0])
    assert adjusted[1:] == pytest.approx(stats.false_discovery_control(p))


def test_a_mapped_array_of_many_chunks_gives_the_plain_t(tmp_path):
    values = np.lib.format.open_memmap(tmp_path / "v.npy", "w+", np.float32, (300, 2500))
    values[:] = np.random.default_rng(0).normal(size=values.shape)
    expected = stats.ttest_ind(values[1::2].astype(float), values[::2].astype(float)).statistic
    assert fit_glm(values, make_design(np.arange(300) % 2)).statistic == pytest.approx(expected)


@pytest.mark.parametrize("target", ["patient", "age", "scanner"])
def test_a_downdated_fit_equals_a_fit_to_the_training_rows_alone(people, values, target):
    covariates = people.drop(columns=target)
    covariates["education"] = np.where(np.arange(40) % 7, np.arange(40) % 5, np.nan)
    values[1:, 5] = 3.0
    model = FoldGLM(values, people[target], covariates)
    rng = np.random.default_rng(2)
    one_sex = np.flatnonzero(people.sex == "F")
    for train in (np.arange(40), np.arange(1, 40), rng.permutation(40)[:30], one_sex):
        design = make_design(people[target].iloc[train], covariates.iloc[train])
        direct, downdated = fit_glm(values[train], design), model.fit(train)
        assert downdated.statistic == pytest.approx(direct.statistic, rel=1e-6, abs=1e-8)
        assert downdated.p == pytest.approx(direct.p, rel=1e-5)


@pytest.mark.parametrize("target", ["patient", "age", "scanner"])
@pytest.mark.parametrize("seed", range(3))
def test_downdating_holds_for_any_pattern_of_gaps(people, target, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(40, 300)) + rng.choice([0, 1e4], 300)
    values[:, ::10] = 7.3
    values[rng.random(values.shape) < np.linspace(0, 1, 300) ** 2] = np.nan
    values[people.sex == "F", 1] = values[people.patient == 1, 2] = values[0, 3] = np.inf
    covariates = people.drop(columns=target)
    model = FoldGLM(values, people[target], covariates)
    for train in (np.arange(1, 40), rng.permutation(40)[:30]):
        design = make_design(people[target].iloc[train], covariates.iloc[train])
        direct, downdated = fit_glm(values[train], design), model.fit(train)
        assert downdated.statistic == pytest.approx(direct.statistic, rel=1e-6, abs=1e-8)
        assert np.array_equal(downdated.dof, direct.dof)


@pytest.mark.parametrize("effect_dof", [1, 4])
def test_the_strongest_columns_have_the_smallest_p_whatever_their_dof(effect_dof):
    rng = np.random.default_rng(effect_dof)
    fit = Fit(rng.exponential(size=500), rng.integers(1, 60, 500), effect_dof)
    for count in (1, 20, 400, 500):
        assert np.array_equal(fit.strongest(count), np.sort(np.argsort(fit.p)[:count]))


def test_a_fold_whose_labels_equal_a_covariate_finds_nothing(people, values):
    fit = FoldGLM(values, people.patient, people[["patient"]]).fit(np.arange(39))
    assert not fit.passes(0.5).any()
