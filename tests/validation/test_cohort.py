from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from neurosieve.methods.errors import InputError
from neurosieve.methods.validation.cohort import make_cohort
from neurosieve.methods.validation.sample import site_numbers
from neurosieve.methods.validation.settings import LearningSettings
from neurosieve.methods.validation.splits import assign_folds, permuted_target, train_and_test

DEFAULTS = LearningSettings()


def with_columns(features, **columns):
    values = np.column_stack([features.values, *columns.values()])
    return replace(features, values=values, names=(*features.names, *columns))


def test_columns_that_give_the_class_away_or_say_nothing_are_named(simulate):
    features = simulate(effect=20)
    ill, noise = features.rows["group"].to_numpy() == "patient", features.values[:, 5]
    spoilt = with_columns(
        features,
        copy=2.0 - ill,
        code=np.where(ill, 295.3 + (noise > 0), np.sign(noise)),
        dose=ill * np.exp(noise),
        panss=np.where(ill & (noise > -1), noise, np.nan),
        row=np.arange(36),
        same=np.ones(36),
        empty=np.full(36, np.nan),
        ratio=np.where(np.arange(36) == 3, np.inf, noise),
        smoker=noise > 0,
    )
    cohort = make_cohort([spoilt], "group", DEFAULTS)
    assert cohort.excluded_columns == {
        **dict.fromkeys(["copy", "code", "dose", "panss"], "gives the target away"),
        "row": "numbers the rows",
        "same": "is constant",
        "empty": "has no values",
        "ratio": "holds an infinite value",
    }
    assert cohort.sample.features[0].names == (*features.names, "smoker")


def test_clinical_columns_with_exceptions_are_not_features(simulate):
    features, rng = simulate(n=80), np.random.default_rng(0)
    ill = features.rows["group"].to_numpy() == "patient"
    dose = ill * rng.uniform(50, 900, 80) * (rng.random(80) > 0.2)
    dose[0] = 25
    panss = np.where(ill, rng.integers(45, 110, 80), rng.integers(30, 40, 80))
    spoilt = with_columns(features, dose=dose, panss=panss, gaf=rng.normal(80 - 35 * ill, 8))
    cohort = make_cohort([spoilt], "group", DEFAULTS)
    assert set(cohort.excluded_columns) == {"dose", "panss"}
    assert "usually do: gaf." in cohort.notes[0]
    cohort = make_cohort([spoilt], "group", LearningSettings(keep_columns=("dose", "gaf")))
    assert (set(cohort.excluded_columns), cohort.notes) == ({"panss"}, [])


@pytest.mark.parametrize("seed", range(5))
def test_sparse_and_whole_noise_stays(simulate, seed):
    features = simulate(n=40, columns=300, effect=0, seed=seed)
    features.values[:] = np.rint(np.maximum(3 * features.values - np.linspace(-9, 2, 300), 0))
    assert not make_cohort([features], "group", DEFAULTS).excluded_columns


@pytest.mark.parametrize(
    ("forms", "people"),
    [
        (["sub-{:02}_run-1", "sub-{:02}_acq-fast_run-2"], 18),
        (["P{:03}_BL", "P{:03}_FU"], 18),
        (["sub-{:03}", "sub-{:03}_2"], 18),
        (["sub-{:02}_ses-1_T1w", "sub-{:02}_ses-2_T1w"], 18),
        (["P{:02}_BL_T1", "P{:02}_FU_T1"], 18),
        (["P{:03}a", "P{:03}b"], 18),
        (["P{0:03}_202001{0:02}", "P{0:03}_2021-03-{0:02}"], 18),
        (["a{0}.long.P{0}", "b{0}.long.P{0}"], 18),
        (["a{0}", "a{0}.long.base{0}"], 18),
        (["NYU_{:03}", "UCLA_{:03}"], 36),
        (["sub-1{:02}", "sub-2{:02}"], 36),
    ],
)
def test_visits_under_their_own_ids_are_one_person(simulate, forms, people):
    features = simulate()
    features.rows["participant_id"] = [form.format(n) for form in forms for n in range(1, 19)]
    cohort = make_cohort([features], "group", DEFAULTS)
    np.testing.assert_array_equal(cohort.sample.people, np.arange(36) % people)
    assert len(cohort.notes) == (people == 18)


@pytest.mark.parametrize(
    ("ids", "sites", "people"),
    [
        ([f"P{n}_V{visit}" for n in range(6) for visit in range(12)], "a", 12),
        ([f"site{n % 5}_{n // 5 + (n > 29) * 100}" for n in range(72)], "a", 72),
        ([f"{n // 6:03}_{'xyzuvw'[n % 6]}" for n in range(72)], "abcdef", 72),
    ],
)
def test_many_visits_are_told_from_a_sites_serial_numbers(simulate, ids, sites, people):
    features = simulate(n=72)
    features.rows["participant_id"], features.rows["site"] = ids, np.resize(list(sites), 72)
    assert make_cohort([features], "group", DEFAULTS).sample.people.max() + 1 == people
    apart = make_cohort([features], "group", LearningSettings(join_visits=False))
    assert apart.sample.people.max() == 71


def test_a_second_id_joins_rows_but_not_groups_that_are_each_numbered_from_one(simulate):
    features = simulate()
    features.rows["Patient ID"] = (np.arange(36) // 4).astype(str)
    people = make_cohort([features], "group", DEFAULTS).sample.people
    np.testing.assert_array_equal(people, np.arange(36) // 4 * 2 + np.arange(36) % 2)


def test_a_score_in_other_units_is_not_a_feature(simulate):
    features = simulate()
    score = features.rows["score"].to_numpy()
    spoilt = with_columns(features, percent=(-100 * score).round(1), grown=np.exp(score))
    cohort = make_cohort([spoilt], "score", DEFAULTS, continuous=True)
    assert set(cohort.excluded_columns) == {"percent", "grown"}


def test_fused_sets_meet_by_id_and_whoever_lacks_one_is_listed(simulate):
    first, second = simulate(), simulate(seed=1)
    first.values[7] = np.nan
    cohort = make_cohort([first, second.take(np.arange(35, 0, -1))], "group", DEFAULTS)
    assert [one["participant_id"] for one in cohort.exclusions] == ["sub-00", "sub-07"]
    kept = cohort.rows["participant_id"].str[4:].astype(int)
    for found, given in zip(cohort.sample.features, (first, second), strict=True):
        np.testing.assert_array_equal(found.values, given.values[kept])


@pytest.mark.parametrize("others", [0, 1])
def test_one_scan_under_two_ids_is_one_person(simulate, others):
    features = simulate()
    features.values[9] = features.values[3]
    cohort = make_cohort([*[simulate(seed=1)] * others, features], "group", DEFAULTS)
    assert cohort.sample.people[9] == cohort.sample.people[3]
    assert cohort.sample.people.max() == 34
    assert "sub-03 and sub-09" in cohort.notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": "iq"}, "no column 'iq'"),
        ({"covariates": "group"}, "is the target"),
        ({"cv": "site"}, "`site` column"),
        ({"harmonisation": "combat"}, "`site` column"),
    ],
)
def test_settings_that_the_table_cannot_meet(simulate, options, message):
    with pytest.raises(InputError, match=message):
        make_cohort([simulate()], "group", LearningSettings(**options))


def test_a_presets_covariates_apply_where_they_exist(simulate):
    settings = LearningSettings(optional_covariates=("age", "tiv_ml"))
    assert list(make_cohort([simulate(extra=["age"])], "group", settings).covariates) == ["age"]


@pytest.fixture
def repeated(simulate):
    """24 people with one to three scans each."""
    features = simulate(n=24, extra=["site"])
    scans = features.take(np.repeat(np.arange(24), np.arange(24) % 3 + 1))
    scans.rows["session_id"] = scans.rows.groupby("participant_id").cumcount().astype(str)
    return scans


@pytest.mark.parametrize("cv", ["loo", "kfold", "site"])
def test_nobody_is_on_both_sides_of_a_fold(repeated, cv):
    repeated.rows.loc[2, "site"] = "c"
    settings = LearningSettings(cv=cv, folds=4, repeats=2)
    sample = make_cohort([repeated], "group", settings).sample
    assignment = assign_folds(sample, sample.target, settings, 0)
    tested = []
    for fold in range(assignment.max() + 1):
        train, test = train_and_test(sample, assignment, fold)
        assert not set(sample.people[train]) & set(sample.people[test])
        tested += test.tolist()
        if cv == "kfold":
            assert len(set(sample.people[test][sample.target[test] == 1])) == 3
    assert sorted(tested) == sorted(list(range(48)) * len(assignment))


@pytest.mark.parametrize("target", ["group", "score"])
def test_permutations_move_whole_people_within_their_site(repeated, target):
    repeated.rows["score"] += np.arange(48)
    cohort = make_cohort([repeated], target, DEFAULTS, continuous=target == "score")

    def by_site(values):
        people = cohort.rows.assign(value=values).groupby(["site", "participant_id"])["value"]
        histories = people.agg(lambda scans: tuple(dict.fromkeys(scans)))
        return histories.groupby("site").agg(sorted).to_dict()

    for draw in range(1, 6):
        permuted = permuted_target(cohort.sample, 0, draw)
        assert (permuted != cohort.sample.target).any()
        assert by_site(permuted) == by_site(cohort.sample.target)


def test_a_site_that_an_older_model_rounded_is_still_known():
    rows = pd.DataFrame({"site": [1234567.0, 2.0, 7654321.0]})
    assert site_numbers(rows, ["1.23457e+06", "2"]).tolist() == [0, 1, -1]
