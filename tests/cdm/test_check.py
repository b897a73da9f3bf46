import json
import sqlite3
from contextlib import closing
from datetime import date

import pytest
import sqlglot

from omop_pu import check_cdm
from omop_pu.cdm.cohort.timeline import ORIGIN
from omop_pu.cdm.db.engines import ENGINES
from omop_pu.cdm.db.templates import render
from omop_pu.cdm.listing import _standard, _values
from omop_pu.cdm.tables import COHORT_TABLE, DIAGNOSIS_TABLES, SOURCE_CODED_TABLES, TABLES
from synthetic_cdm import simulate
from tests.support import small_cdm as c
from tests.support.command_line import PTSD
from tests.support.in_process import command
from tests.support.postgres import free_port

NOBODY = 9999


def coded(persons, year, code):
    return [c.event(id_, c.ANXIETY, date(year, 6, 1), code=code) for id_ in range(1, persons + 1)]


def faulty_cdm():
    conditions = coded(61, 2015, "309.81") + coded(58, 2016, "F43.10") + coded(62, 2018, "F43.10")
    tables = c.cdm(
        200,
        condition_occurrence=conditions + coded(3, 2019, "F43.10") + [c.event(NOBODY)] * 2,
        drug_exposure=[c.event(1)] * 6 + [c.event(2, c.TABLET)] * 14,
    )
    tables["observation_period"] += [(NOBODY, c.START, c.END)] * 7 + [(1, c.START, c.END)]
    return tables


def levels(check):
    return {finding.code: finding.level for finding in check.findings}


def test_the_counts_and_findings(write):
    check = check_cdm(write(faulty_cdm()), c.study(), min_cell_count=0)
    assert check.exit_code == 0
    assert [tuple(row.model_dump().values()) for row in check.tables] == [
        ("condition_occurrence", 186, 2, 2, 2 / 186, 0, 0),
        ("drug_exposure", 20, 0, 6, 0.3, 0, 0),
    ]
    assert check.orphan_periods == 7
    assert [(row.year, row.observed) for row in check.years] == [
        (year, 200) for year in range(2010, 2026)
    ]
    by_year = {row.year: row.coded for row in check.years if row.coded}
    assert by_year == {2015: 61, 2016: 58, 2018: 62, 2019: 3}
    assert [row.persons for row in check.population.codes if row.persons] == [62]
    warned = {code for code, level in levels(check).items() if level != "ok"}
    assert {"orphans", "unmapped", "missing_table", "unmatched_codes"} <= warned
    assert "icd_transition_gap" not in warned


def test_small_counts_and_their_shares_are_hidden(tmp_path):
    db = c.write_sqlite(faulty_cdm(), tmp_path, c.as_epoch)
    done = command("check", *PTSD, "--db", db, "--json")
    check = json.loads(done.stdout)
    assert done.returncode == 0
    assert list(check["tables"][0].values()) == [
        "condition_occurrence",
        186,
        None,
        None,
        None,
        0,
        0,
    ]
    # 62 are coded in all, so an exact 2018 would tell whether 2019 added anyone.
    assert [row["coded"] for row in check["years"][8:11]] == [60, None, 0]
    assert not any(finding["blocks"] for finding in check["findings"])
    assert "seconds since 1970" in done.stdout


@pytest.mark.parametrize(
    ("codes", "missing", "exit_code"),
    [({"icd10cm": ["F43.1*"]}, "icd9cm", 0), ({"icd9cm": ["309.81"]}, "icd10cm", 2)],
)
def test_a_gap_at_the_change_to_icd10(codes, missing, exit_code, tmp_path):
    check = check_cdm(c.write_sqlite(faulty_cdm(), tmp_path), c.study(**codes))
    [gap] = [finding for finding in check.findings if finding.code == "icd_transition_gap"]
    assert missing in gap.message
    assert check.exit_code == exit_code


def test_a_database_that_ends_soon_after_the_change_has_no_gap(tmp_path):
    periods = [(id_, date(2010, 1, 1), date(2015, 10, 10)) for id_ in range(1, 201)]
    tables = faulty_cdm() | {"observation_period": periods}
    study = c.study(period=(date(2015, 1, 1), date(2015, 12, 31)))
    check = check_cdm(c.write_sqlite(tables, tmp_path), study)
    assert check.population.coded == 61
    assert "icd_transition_gap" not in levels(check)


@pytest.mark.parametrize(
    ("changes", "study", "code"),
    [
        ({"person": None}, (), "cannot_open"),
        ({"person": []}, (), "cannot_read"),
        ({}, PTSD, "too_few_coded"),
    ],
)
def test_a_blocking_finding_is_printed_before_exit_code_2(changes, study, code, tmp_path):
    done = command("check", *study, "--db", c.write_sqlite(c.cdm(**changes), tmp_path))
    assert done.returncode == 2
    assert f"blocking  {code}:" in done.stdout


def test_a_cohorts_entries_count_in_each_year_that_they_overlap(tmp_path):
    db = c.write_sqlite(c.cdm(condition_occurrence=[]), tmp_path)
    with closing(sqlite3.connect(db)) as connection:
        connection.executescript(
            "CREATE TABLE cohort (cohort_definition_id, subject_id, cohort_start_date, "
            "cohort_end_date); INSERT INTO cohort VALUES (7, 1, '2017-12-31', '2019-01-01'), "
            "(7, 2, '2018-05-05', '2018-05-05'), (8, 3, '2018-05-05', '2018-05-05')"
        )
    study = c.study(preset="ptsd", cohort_table={"table": "cohort", "id": 7})
    check = check_cdm(db, study, min_cell_count=0)
    assert {row.year: row.coded for row in check.years if row.coded} == {2017: 1, 2018: 2, 2019: 1}
    assert check.population.coded == 2


def test_it_says_what_the_notes_hold():
    found = {x.code: x.message for x in check_cdm(simulate(300, concepts=200).tables).findings}
    assert "100% of them hold text" in found["note"]
    assert 'Its term_exists is "N", "Y"' in found["note_nlp"]


def test_no_vocabulary_is_only_a_warning(tmp_path):
    check = check_cdm(c.write_sqlite(c.cdm(**dict.fromkeys(c.VOCABULARY)), tmp_path))
    assert (check.exit_code, levels(check)["no_vocabulary"], check.years) == (0, "warning", [])


def test_a_server_that_is_down_gives_exit_code_1():
    check = check_cdm(f"postgresql://user:planted@127.0.0.1:{free_port()}/cdm")
    assert (check.exit_code, levels(check)) == (1, {"cannot_open": "blocking"})
    assert "planted" not in check.model_dump_json()


@pytest.mark.slow
@pytest.mark.parametrize("dialect", ENGINES)
def test_the_queries_render_on_every_engine(dialect):
    engine = ENGINES[dialect]
    known = {**TABLES, "inspected": COHORT_TABLE}
    tables = {name: _standard(engine, table, "cdm") for name, table in known.items()}
    parts = {"events": ["measurement"], "diagnoses": DIAGNOSIS_TABLES}
    parts["searched"] = SOURCE_CODED_TABLES
    values = {**_values(c.study(concept_ids=[c.PTSD])), "origin": ORIGIN, "cohort_id": 1}
    templates = "record_quality orphan_periods icd_vocabularies timeline_periods code_records"
    for template in [*templates.split(), "entry_days"]:
        query = sqlglot.parse_one(render(template, engine, tables, parts, values), engine.dialect)
        assert not query.find(sqlglot.exp.Placeholder)
