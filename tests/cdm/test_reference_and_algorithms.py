"""A reference test's results and an algorithm's members, on each engine."""

import sqlite3
from contextlib import closing
from datetime import date

import duckdb
import numpy as np
import psycopg2
import pytest
import sqlglot
from hypothesis import given, settings, strategies as st

from omop_pu import check_cdm
from omop_pu.cdm import extract_cohort, list_queries, open_cdm
from omop_pu.cdm.cohort.findings import read_findings
from omop_pu.cdm.db.engines import ENGINES
from omop_pu.core.errors import InputError
from omop_pu.runs.cache.keys import extraction_key, study_question
from omop_pu.study.file import parse_study
from omop_pu.workflows.study_sql import study_sql
from tests.cdm import definitions as d
from tests.cdm.formats import small_frames, write_duckdb, write_files
from tests.support import small_cdm as c

YES, NO, PERCENT, MOLAR = range(2_000_000_301, 2_000_000_305)
EARLY, LATE = date(2018, 2, 1), date(2019, 2, 1)
COLUMNS = ("value_as_concept_id INT", "unit_concept_id INT", "unit_source_value VARCHAR(50)")


def study(reference=None, algorithms=(), folder=".", **condition):
    keys = {
        "period": {"start": c.START, "end": c.END},
        "condition": {"preset": "ptsd", **condition},
        "algorithms": dict(algorithms),
    }
    if reference is not None:
        keys["reference"] = {"concept_ids": [c.SCORE], **reference}
    return parse_study(keys, folder)


def connect(db):
    driver = {"sqlite": sqlite3, "db": duckdb}.get(str(db).rpartition(".")[2], psycopg2)
    return closing(driver.connect(str(db)))


def changed(db, *statements):
    with connect(db) as connection:
        for statement in statements:
            connection.cursor().execute(statement)
        connection.commit()
    return db


def with_columns(db, *statements):
    tables = ("measurement", "observation")
    added = [f"ALTER TABLE {table} ADD COLUMN {each}" for table in tables for each in COLUMNS]
    return changed(db, *added, *statements)


def read(db, asked):
    with open_cdm(db) as database:
        return read_findings(database, asked)


def results(db, **reference):
    found = read(db, study(reference))
    shown = "".join("." if np.isnan(x) else "-+"[int(x)] for x in found.reference)
    return shown, [each.code for each in found.notices]


def scored(*values):
    rows = [c.event(person, c.SCORE, value=x) for person, x in enumerate(values, start=1)]
    return c.cdm(measurement=rows)


def test_results_are_read_in_the_window_and_in_observation(write):
    tables = c.cdm(
        7,
        measurement=[
            c.event(1, c.SCORE, EARLY, value=33),
            c.event(2, c.SCORE, value=32.9),
            c.event(4, c.SCORE, date(2017, 12, 31), value=50),
            c.event(5, c.SCORE, value=None),
            c.event(6, c.COUGH, value=50),
            c.event(7, c.SCORE, LATE, value=50),
            c.event(99, c.SCORE, value=50),
        ],
        observation=[c.event(1, c.SCORE, LATE, value=0), c.event(3, source=c.SCORE, value=60)],
    )
    tables["observation_period"][6] = (7, c.START, c.DAY)
    db = write(tables)
    assert results(db, at_least=33) == ("+-+....", ["reference_unsettled"])
    assert results(db, at_least=33, result="latest")[0] == "--+...."
    assert results(db, at_most=32.9)[0] == "++-...."
    assert read(db, study({"at_least": 33}, lookback_days=1)).reference[3] == 1


def test_results_that_are_concepts(write):
    answer = f"CASE person_id WHEN 1 THEN {YES} WHEN 2 THEN {NO} ELSE 0 END"
    db = write(scored(None, None, None))
    with_columns(db, f"UPDATE measurement SET value_as_concept_id = {answer}")
    assert results(db, value_concept_ids=[YES]) == ("+-..", ["reference_unsettled"])
    with pytest.raises(InputError, match=r"text or empty.*value_concept_ids"):
        results(db, at_least=1)


def test_units_are_never_mixed_silently(write):
    unit = f"CASE WHEN person_id < 3 THEN {PERCENT} ELSE {MOLAR} END"
    db = with_columns(write(scored(7, 5, 40)), f"UPDATE measurement SET unit_concept_id = {unit}")
    with pytest.raises(InputError, match=f"several units.*{PERCENT}.*{MOLAR}"):
        results(db, at_least=6.5)
    assert results(db, at_least=6.5, unit_concept_ids=[PERCENT]) == (
        "+-..",
        ["reference_unsettled"],
    )
    with pytest.raises(InputError, match="several units"):
        results(db, at_least=6.5, unit_concept_ids=[PERCENT, MOLAR])
    with pytest.raises(InputError, match="none of the study's units"):
        results(db, at_least=6.5, unit_concept_ids=[YES])
    changed(db, "UPDATE measurement SET unit_concept_id = NULL, unit_source_value = '%'")
    assert results(db, at_least=6.5) == ("+-+.", [])
    changed(db, "UPDATE measurement SET unit_source_value = 'mmol/mol' WHERE person_id = 3")
    with pytest.raises(InputError, match=r'several units.*"%", "MMOL/MOL"'):
        results(db, at_least=6.5)
    assert results(db, at_least=6.5, unit="percent") == ("+-..", ["reference_unsettled"])


def test_text_among_scores_is_no_result(tmp_path):
    db = c.write_sqlite(scored(40, 3, "positive", ""), tmp_path)
    assert results(db, at_least=33) == ("+-..", ["reference_unsettled"])


def test_a_single_precision_value_reaches_its_own_threshold(tmp_path):
    db = c.write_sqlite(scored(float(np.float32(5.7)), 5.6), tmp_path)
    assert results(db, at_least=5.7)[0] == "+-.."


@pytest.mark.parametrize(
    ("values", "words"),
    [((), "Nobody in the population"), ((1, 2), "Nobody who has"), ((40, 50), "Everybody")],
)
def test_a_test_that_tells_nothing_is_refused(values, words, tmp_path):
    db, asked = c.write_sqlite(scored(*values), tmp_path), study({"at_least": 33})
    with pytest.raises(InputError, match=words):
        read(db, asked)
    assert any(words in x.message and x.level == "blocking" for x in check_cdm(db, asked).findings)


def test_the_check_warns_of_a_test_that_only_the_coded_have(tmp_path):
    coded = [c.event(person, c.PTSD) for person in (1, 2)]
    db = c.write_sqlite(scored(40, 3) | {"condition_occurrence": coded}, tmp_path)
    found = check_cdm(db, study({"at_least": 33})).findings
    assert "reference_too_small" in [each.code for each in found]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"reference": {}}, "exactly one of"),
        ({"reference": {"at_least": 0, "at_most": 2}}, "exactly one of"),
        ({"reference": {"at_least": "33"}}, "at_least: write a number"),
        ({"reference": {"at_least": 1, "concept_ids": []}}, "concept_ids"),
        ({"reference": {"at_least": 1, "sensitivity": 85}}, "such as 0.85"),
        ({"reference": {"at_least": 1, "sensitivity": 0.7, "specificity": 0.3}}, "than chance"),
        ({"reference": {"at_least": 1, "sensitivty": 1}}, 'mean "sensitivity"'),
        ({"algorithms": {"preset": "ptsd"}}, "a section of its own"),
        ({"algorithms": {"a": {}}}, "algorithms.a: no code is named"),
        ({"algorithms": {"a": {"presett": "ptsd"}}}, 'algorithms.a.presett.*mean "preset"'),
        ({"algorithms": {"a": {"cohort_table": 3}}}, "algorithms.a.cohort_table: write it as"),
        ({"algorithms": {"a": {"concept_set": "absent.json"}}}, "algorithms.a.concept_set"),
        ({"algorithms": {"a\nb": {"preset": "ptsd"}}}, "cannot be a name"),
        ({"algorithms": {str(n): {"preset": "ptsd"} for n in range(21)}}, "at most 20"),
    ],
)
def test_a_faulty_section_is_explained(keys, words):
    with pytest.raises(InputError, match=words):
        study(**keys)


def test_the_tests_records_leave_the_features(write):
    tables = scored(40, 3)
    tables["observation"] = [c.event(3, c.COUGH, source=c.SCORE, value=1), c.event(4, c.SIBLING)]
    db = write(tables)
    before, after = (
        {each.concept_id for each in c.extract(db, asked)[1].columns}
        for asked in (study(), study({"at_least": 33}))
    )
    assert before - after == {c.SCORE, c.COUGH}


def test_only_the_tests_concepts_belong_to_the_extraction():
    plain, tested = study(), study({"at_least": 33})
    other = study({"at_most": 3, "sensitivity": 0.8}, {"a": {"preset": "bipolar"}})
    assert extraction_key(tested, 0) == extraction_key(other, 0) != extraction_key(plain, 0)
    assert study_question(plain).keys() == {"period", "condition"}
    one, two = (study(None, {"a": {"cohort_table": {"table": x, "id": 1}}}) for x in "xy")
    assert study_question(one) != study_question(two)


HOSTILE = "<b>{x}'; --"
ALGORITHMS = {
    "two": {"preset": "ptsd", "min_code_days": 2},
    "ever": {"icd10cm": ["F43.1*"], "lookback_days": "all"},
    "set": {"concept_set": {"items": [{"concept_id": c.ANXIETY}]}},
    "cohort": {"cohort_table": {"table": "cohort", "id": 1}},
    "empty": {"cohort_table": {"table": "cohort", "id": 2}},
    HOSTILE: {"concept_ids": [c.COUGH]},
}


@pytest.fixture
def everything(write):
    conditions = [
        *(c.event(1, c.PTSD, day) for day in (EARLY, LATE)),
        c.event(2, c.PTSD, date(2012, 1, 1), c.F43_10),
        c.event(3, c.ANXIETY),
    ]
    return with_columns(
        write(scored(40, 3) | {"condition_occurrence": conditions}),
        "CREATE TABLE cohort (cohort_definition_id INT, subject_id INT, cohort_start_date DATE, "
        "cohort_end_date DATE)",
        "INSERT INTO cohort VALUES (1, 4, '2018-03-01', '2018-04-01')",
        *c.AS_LISTED,
    )


def test_each_kind_of_algorithm_finds_its_persons(everything):
    found = read(everything, study(None, ALGORITHMS))
    members = {name: found.person_ids[each].tolist() for name, each in found.algorithms.items()}
    assert members == {"two": [1], "ever": [2], "set": [3], "cohort": [4], "empty": [], HOSTILE: []}
    assert [each.code for each in found.notices] == ["matches_nobody"] * 2
    assert HOSTILE in found.notices[1].message


def test_an_algorithm_from_atlas_files(tmp_path):
    conditions = [c.event(1, c.PTSD), c.event(3, c.ANXIETY)]
    db = d.with_atlas_columns(write_duckdb(c.cdm(condition_occurrence=conditions), tmp_path))
    files = {
        "cohort": {"atlas_cohort": d.saved(tmp_path, d.definition(d.item(c.ANXIETY)))},
        "empty": {"atlas_cohort": d.saved(tmp_path, d.definition(d.item(c.COUGH)))},
        "set": {"concept_set": d.saved(tmp_path, {"items": [d.item(c.ANXIETY, descendants=True)]})},
    }
    found = read(db, study(None, files))
    members = {name: found.person_ids[each].tolist() for name, each in found.algorithms.items()}
    assert members == {"cohort": [3], "empty": [], "set": [1, 3]}


def test_results_and_units_from_a_folder(tmp_path):
    frames = small_frames(scored(7, 5, 40))
    frames["measurement"]["unit_concept_id"] = [PERCENT, PERCENT, MOLAR]
    write_files(frames, tmp_path / "cdm")
    assert results(tmp_path / "cdm", at_least=6.5, unit_concept_ids=[PERCENT])[0] == "+-.."


@pytest.mark.slow
def test_the_listing_gives_the_rows_of_a_run(everything):
    asked = study({"at_least": 33}, ALGORITHMS)
    with open_cdm(everything) as database:
        read_findings(database, asked)
    listed = list_queries(asked, database.engine, None, None)
    new = [(x.template, x.sql) for x in listed if "algorithm" in x.purpose or "test" in x.purpose]
    compared = ("reference_results", "code_records", "entry_days")

    def answers(queries):
        with connect(everything) as connection:
            cursor = connection.cursor()
            for template, sql in queries:
                cursor.execute(sql)
                yield from ((template, row) for row in cursor.fetchall() if template in compared)

    ran = set(answers(each for each in database.statements if each[0] in compared))
    assert set(answers(new)) == ran and len(ran) == 7


@pytest.mark.slow
@pytest.mark.parametrize("dialect", ENGINES)
def test_every_dialect_lists_them_without_the_users_names(dialect):
    script = study_sql(study({"at_least": 33}, {HOSTILE: ALGORITHMS["two"]}), dialect)
    assert script.count("-- reference_results") == 2 and "For algorithm 1" in script
    assert HOSTILE not in script
    assert sqlglot.parse(script, ENGINES[dialect].dialect)


@settings(max_examples=10)
@given(st.lists(st.tuples(st.integers(1, 4), st.dates(date(2016, 1, 1), c.END))), st.integers(1, 2))
def test_the_condition_as_an_algorithm_finds_the_coded(tmp_path_factory, records, days):
    rows = [c.event(person, c.PTSD, day) for person, day in [(1, c.DAY), *records]]
    db = c.write_sqlite(c.cdm(condition_occurrence=rows), tmp_path_factory.mktemp("cdm"))
    keys = {"min_code_days": days, "lookback_days": 200}
    asked = study(None, {"same": {"preset": "ptsd", **keys}}, **keys)
    with open_cdm(db) as database:
        coded = extract_cohort(database, asked).coded
        assert (read_findings(database, asked).algorithms["same"] == coded).all()
