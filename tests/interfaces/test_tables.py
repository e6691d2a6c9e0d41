import zipfile

import numpy as np
import pandas as pd
import pytest

from neurosieve.interfaces import tables
from neurosieve.interfaces.participants import (
    find_column,
    first_sessions,
    join_participants,
    match_rows,
    notes_on,
    read_participants,
    without_features,
)
from neurosieve.interfaces.tables import read_table, read_written_table, write_table
from neurosieve.methods.errors import InputError
from neurosieve.methods.features import FeatureSet

CLEAN = "participant_id\tage\tgroup\n007\t31.5\tSZ\n010\t1204.25\tHC\n011\tn/a\tSZ\n"
AS_SAVED = {
    "bom-crlf": ("\ufeff" + CLEAN.replace("\n", "\r\n")).encode(),
    "utf16": CLEAN.encode("utf-16"),
    "old-mac": CLEAN.replace("\n", "\r").encode(),
    "commas": CLEAN.replace("\t", ",").encode(),
    "decimal-commas": CLEAN.replace("\t", ";").replace(".", ",").encode(),
    "thousands": CLEAN.replace("1204", "1,204").encode(),
    "european-thousands": CLEAN.replace(".", ",").replace("1204", "1.204").encode(),
    "title": f"Cohort A, March\n\n{CLEAN}".replace("\t", ",").encode(),
    "padded-title": f"Cohort A\t\t\n\t\t\n{CLEAN}".encode(),
    "empty-rows": CLEAN.replace("\n", "\n\t\t\n\n").encode(),
    "spaces": CLEAN.replace("\t", " \t\u00a0").encode(),
    "aligned": CLEAN.replace("\t", "   ").encode(),
    "empty-cell": CLEAN.replace("n/a", "").encode(),
    "case": CLEAN.replace("n/a\tSZ", "NA\tsz")
    .replace("participant_id\tage", "Subject ID\tAge")
    .encode(),
    "header-again": (CLEAN + CLEAN.splitlines()[0]).encode(),
}


def saved(tmp_path, content, name="table.tsv"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def assert_clean(table):
    assert list(table) == ["participant_id", "age", "group"]
    assert table["participant_id"].tolist() == ["007", "010", "011"]
    np.testing.assert_array_equal(table["age"], [31.5, 1204.25, np.nan])
    assert table["group"].tolist() == ["SZ", "HC", "SZ"]


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_table_as_people_save_it_reads_as_the_clean_one(tmp_path, form):
    assert_clean(read_participants(saved(tmp_path, AS_SAVED[form])))


def test_a_workbook_reads_as_the_clean_table(tmp_path):
    read_participants(saved(tmp_path, CLEAN)).to_excel(tmp_path / "a.xlsx", index=False, startrow=2)
    assert_clean(read_participants(tmp_path / "a.xlsx"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id;volume\na;1,234\nb;2,345\n", "'1,234' in column 'volume' could be 1234 or 1.234"),
        ("id;volume\na;1.144\nb;995\n", "'1.144' in column 'volume' could be 1.144 or 1144"),
        ("id,x,y\na,1,2\nb,1,5,2\nc,1,2\n", "row 3 has 4 cells"),
        ("id,x,y\na,1,2\nb,1,2\nc,1", "row 4 has 2 cells"),
        ("id,x,x\na,1,2\n", "repeats 'x'"),
        ("id,x\nsub-a,1\nA,2\n", "lists A more than once"),
        ("id,x\na,1\n,2\n", "no participant ID"),
        ("name,x\na,1\n", "no ID column"),
        (",code,x\n0,a,1\n1,b,2\n3,c,2\n", "no ID column.*the row numbers, code"),
        ("id,x\na,1\nb,2\nTotal,3\n", "a row for Total"),
        ("", "needs a header"),
        (bytes(range(256)) * 8, "not a text file"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read_participants(saved(tmp_path, content))


@pytest.mark.parametrize("site", ["脊翟砾荷", "Tame 👩\u200d🔬 ✅"])
def test_utf8_is_never_taken_for_another_encoding(tmp_path, site):
    sites = [site] * 5 + ["Zürich"] * 7
    rows = "".join(f"sub-{i:03}\tHC\t{name}\n" for i, name in enumerate(sites))
    table = read_participants(saved(tmp_path, f"participant_id\tdiagnosis\tsite\n{rows}"))
    assert table["site"].tolist() == sites


@pytest.mark.parametrize(
    ("encoding", "sites"),
    [
        ("cp1252", ["Köln", "Boston"]),
        ("cp1252", ["São Paulo", "København"]),
        ("cp1251", ["Москва", "Томск"]),
        ("gbk", ["北京大学第六医院", "上海市精神卫生中心"]),
    ],
)
def test_windows_code_pages_keep_their_letters(tmp_path, encoding, sites):
    rows = "".join(f"sub-{i:03},HC,{name}\r\n" for i, name in enumerate(sites * 6))
    content = f"participant_id,diagnosis,site\r\n{rows}".encode(encoding)
    assert read_participants(saved(tmp_path, content))["site"].tolist() == sites * 6


def test_a_damaged_workbook_is_refused(tmp_path):
    read_participants(saved(tmp_path, CLEAN)).to_excel(tmp_path / "a.xlsx")
    with (
        zipfile.ZipFile(tmp_path / "a.xlsx") as whole,
        zipfile.ZipFile(tmp_path / "b.xlsx", "w") as cut,
    ):
        for name in whole.namelist():
            cut.writestr(name, whole.read(name)[: 300 if "sheet1" in name else None])
    with pytest.raises(InputError, match="not a whole xlsx"):
        read_table(tmp_path / "b.xlsx")


@pytest.mark.parametrize("name", ["Subject", "record_id", "ScanID", "Subject No", "Unnamed: 0"])
def test_a_second_id_is_no_number_to_learn_from(tmp_path, name):
    content = f"participant_id,{name},Pallid,CSF_FLUID\na,10159,1,2\nb,50004,3,4\n"
    table = read_participants(saved(tmp_path, content))
    assert list(table.select_dtypes("number")) == ["Pallid", "CSF_FLUID"]


def test_sessions_that_are_spelt_otherwise_are_named_as_the_cause(tmp_path):
    table = read_participants(saved(tmp_path, "id,visit\n01,baseline\n"))
    rows = pd.DataFrame({"participant_id": ["sub-01"], "session_id": ["ses-1"]})
    with pytest.raises(InputError, match=r"sessions .*\(baseline\) .*\(ses-1\)"):
        match_rows(rows, table)


def test_a_table_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_TABLE_BYTES", 10)
    with pytest.raises(InputError, match="past the limit"):
        read_table(saved(tmp_path, CLEAN))


def test_cobres_phenotype_file(tmp_path):
    content = (
        '"","Current Age","Gender","Handedness","Subject Type","Diagnosis"\n'
        '"0040000",20,"Female","Right","Patient","295.9"\n'
        '"0040001",27,"Male","Right","Control","None"\n'
        '"0040070","Disenrolled","Disenrolled","Disenrolled","Disenrolled","Disenrolled"\n'
    )
    table = read_participants(saved(tmp_path, content))
    assert table["participant_id"].tolist() == ["0040000", "0040001", "0040070"]
    np.testing.assert_array_equal(table[find_column(table, "Current Age")], [20, 27, np.nan])
    assert table["sex"].tolist()[:2] == ["F", "M"]
    assert table[find_column(table, "subject_type")].tolist()[2] == "Disenrolled"


def test_a_typo_among_numbers_does_not_turn_a_covariate_into_labels(tmp_path):
    rows = "".join(f"s{age},{age}\n" for age in range(20, 30))
    table = read_participants(saved(tmp_path, f"id,age\n{rows}t,3O\n"))
    with pytest.raises(InputError, match="holds numbers, but also 3O"):
        find_column(table, "age")
    with pytest.raises(InputError, match="Did you mean age"):
        find_column(table, "agee")


@pytest.mark.parametrize("seed", range(5))
def test_what_is_written_reads_back_and_runs_no_formula(tmp_path, seed):
    rng = np.random.default_rng(seed)
    labels = ["=1+1", "@x", "+a", "AVH-", "<script>", 'a"b', "a,b;c", "é"]
    table = pd.DataFrame(
        {
            "participant_id": [f"{i:03d}" for i in range(20)],
            "=label": rng.choice(labels, 20),
            "x": rng.normal(size=20) * 10.0 ** rng.integers(-8, 8, 20),
        }
    )
    path = write_table(tmp_path / "out.tsv", table)
    assert not [cell for cell in path.read_text().split() if cell[0] in "=@+"]
    pd.testing.assert_frame_equal(read_table(path), table, rtol=1e-8, check_dtype=False)


def test_our_own_tables_read_back_with_gaps_of_every_type(tmp_path):
    table = pd.DataFrame({"id": ["01", "=2", "a\rb"], "smokes": [True, None, False], "x": np.nan})
    back = read_written_table(write_table(tmp_path / "table.tsv", table), ["id"])
    assert back["id"].tolist() == ["01", "=2", "a\nb"]
    assert back["smokes"].dropna().tolist() == [True, False]
    assert back["x"].isna().all()


def test_confounds_are_known_in_any_case_and_with_their_units(tmp_path):
    rows = (f"s{n},0{20 + n}Y,0.{n} mm,{60 + n} kg" for n in range(1, 8))
    (path := tmp_path / "people.csv").write_text("\n".join(["id,Age,Mean_FD,weight", *rows]))
    table = read_participants(path)
    assert table.loc[0, ["age", "mean_fd"]].tolist() == [21, 0.1]
    with pytest.raises(InputError, match="with a unit, such as '61 kg'"):
        find_column(table, "weight")


def test_rows_join_by_id_as_text(tmp_path):
    table = read_participants(saved(tmp_path, "id,age\n02,22\n1,99\nSUB-03,33\n"))
    rows = pd.DataFrame({"participant_id": ["sub-03", "sub-01", "sub-02", "sub-02"]})
    features = FeatureSet(np.arange(4.0)[:, None], rows, ("x",))
    joined, unmatched = join_participants(first_sessions(features), table)
    assert joined.rows["age"].tolist() == [33, 22]
    assert joined.values.ravel().tolist() == [0, 2]
    assert [row["participant_id"] for row in unmatched] == ["sub-01"]
    assert [row["participant_id"] for row in without_features(table, rows["participant_id"])] == [
        "1"
    ]


def test_excels_error_cells_are_missing(tmp_path):
    table = pd.DataFrame({"id": list("abc"), "x": [1.5, "#DIV/0!", "#N/A"]})
    table.to_excel(tmp_path / "a.xlsx", index=False)
    table.to_csv(tmp_path / "a.csv", index=False)
    for name in ("a.xlsx", "a.csv"):
        np.testing.assert_array_equal(read_table(tmp_path / name)["x"], [1.5, np.nan, np.nan])


@pytest.mark.parametrize(
    ("others", "cell", "is_code"),
    [
        (range(20, 60), -999, True),
        (range(20, 60), 999, True),
        (range(8, 20), 99, True),
        ([4000, 4500], -999, True),
        (range(1, 48), 99, False),
        ([1, 2] * 9, 99, True),
        ([1, 2] * 9 + [99] * 8, 99, False),
        (range(900, 1100, 10), 999, False),
        (range(-2000, 2000, 100), -999, False),
        ([10, 40], 99, False),
    ],
)
def test_a_missing_code_is_told_from_a_value(tmp_path, others, cell, is_code):
    rows = "".join(f"s{n},{value}\n" for n, value in enumerate([cell, *others]))
    table = read_participants(saved(tmp_path, f"id,x\n{rows}"))
    np.testing.assert_array_equal(table["x"], [np.nan if is_code else cell, *others])
    assert [f"{cell} in x" in note for note in notes_on(table)] == [True] * is_code


@pytest.mark.parametrize("name", ["Measure:volume", "lh.aparc.a2009s.thickness", "record_id"])
def test_other_programs_id_columns(tmp_path, name):
    table = read_participants(saved(tmp_path, f"{name}\tx\n007\t1.5\n010\t2.5\n"))
    assert table.to_dict("list") == {"participant_id": ["007", "010"], "x": [1.5, 2.5]}


def test_a_session_in_an_id_becomes_a_column(tmp_path):
    table = read_participants(saved(tmp_path, "id,x\nsub-1_ses-a,1\nsub-1_ses-b,2\nsub-2,3\n"))
    assert table["participant_id"].tolist() == ["sub-1", "sub-1", "sub-2"]
    assert table["session_id"].dropna().tolist() == ["ses-a", "ses-b"]
    other = read_participants(saved(tmp_path, "id,visit\nsub-1_ses-b,2\n"))
    assert match_rows(other, table).tolist() == [1]
