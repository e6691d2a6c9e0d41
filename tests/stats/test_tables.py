import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

from neurosieve.methods.stats.tables import (
    adjusted_pair,
    compare_columns,
    demographics,
    partial_correlations,
)


@pytest.fixture
def features(people):
    rng = np.random.default_rng(3)
    return pd.DataFrame(
        {"lower": rng.normal(size=40) - 2 * people.patient, "same": rng.normal(size=40), "flat": 1}
    )


@pytest.fixture
def groups(people):
    return pd.Categorical.from_codes(people.patient, ["HC", "SZ"])


def test_columns_are_compared_under_fdr_without_the_untestable(features, groups):
    table = compare_columns(features, groups).set_index("feature")
    expected = stats.ttest_ind(features.iloc[1::2, :2], features.iloc[::2, :2])
    assert table.t[:2].to_numpy() == pytest.approx(expected.statistic)
    assert table.q[:2].to_numpy() == pytest.approx(stats.false_discovery_control(expected.pvalue))
    assert table.mean_SZ["lower"] == pytest.approx(features.lower[1::2].mean())
    assert table.loc["flat", ["t", "p", "q"]].isna().all()


def test_a_continuous_target_gives_correlations(features, people):
    table = compare_columns(features, people.age)
    assert table.r[0] == pytest.approx(stats.pearsonr(features.lower, people.age).statistic)


def test_partial_correlations_use_the_rows_that_have_a_score(features, people):
    panss = (features.same + people.age / 8).where(people.patient == 1)
    scores = pd.DataFrame({"panss": panss, "unrated": np.nan})
    table = partial_correlations(features, scores, people[["age", "sex"]])
    rated = people.assign(panss=panss, lower=features.lower).dropna()
    residuals = [smf.ols(f"{name} ~ age + sex", rated).fit().resid for name in ("lower", "panss")]
    first = table.iloc[0]
    assert (first.feature, first.score, first.n) == ("lower", "panss", 20)
    assert first.r == pytest.approx(np.corrcoef(residuals)[0, 1])
    assert first.p == pytest.approx(smf.ols("lower ~ panss + age + sex", rated).fit().pvalues.panss)
    points = adjusted_pair(features.lower, panss, people[["age", "sex"]])
    assert np.corrcoef(points.T)[0, 1] == pytest.approx(first.r)
    assert table.r[1] == pytest.approx(1)
    assert table.r[table.score == "unrated"].isna().all()


def test_demographics_choose_the_test_by_the_column(people, groups):
    people = people.assign(panss=people.age.where(people.patient == 1), hand="right")
    table = demographics(people, groups, ["age", "sex", "panss", "hand"])
    assert table.variable.tolist() == ["age", "sex (F / M)", "panss", "hand (right)"]
    assert table.p[0] == pytest.approx(stats.ttest_ind(people.age[1::2], people.age[::2]).pvalue)
    counts = pd.crosstab(people.sex, people.patient)
    assert table.p[1] == pytest.approx(stats.chi2_contingency(counts, correction=False).pvalue)
    assert table["SZ (n = 20)"][1] == " / ".join(map(str, counts[1]))
    assert table["HC (n = 20)"][2] == "n/a"
    assert table.p[2:].isna().all()


def test_matched_groups_read_as_equal_at_a_sensible_precision():
    people = pd.DataFrame({"age": np.repeat([41, 36, 32, 26.1], 2), "fd": np.arange(8) / 70})
    table = demographics(
        people.assign(dose=0, site=0.1), ["HC", "SZ"] * 4, [*people, "dose", "site"]
    )
    assert table["HC (n = 4)"].tolist() == [
        "33.8 (6.3)",
        "0.043 (0.037)",
        "0.00 (0.00)",
        "0.100 (0.000)",
    ]
    assert str(table.statistic[0]) == "0.0"
