from datetime import date

import numpy as np
import pandas as pd
import pytest
import sqlalchemy

from omop_pu import InputError, count_study, parse_study
from omop_pu.cdm import list_queries, open_cdm
from omop_pu.cdm.cohort.findings import read_findings
from omop_pu.cdm.db.engines import ENGINES
from omop_pu.cdm.notes.signals import WITH_NOTES, describe_notes, signal_tables
from omop_pu.cdm.tables import TABLES
from omop_pu.runs.cache.keys import study_question
from omop_pu.study.model import Study
from omop_pu.tables.verdicts import read_verdicts
from tests.cdm.formats import FORMATS, write_frames

PTSD, DRUG, DAY = 436676, 2_000_000_200, date(2018, 6, 1)
NOTES = [
    (1, DAY, "Has Post-Traumatic\r\n  STRESS disorder."),
    (2, DAY, "<p><b>PTSD:</b> No</p>"),
    (3, date(2017, 6, 1), "Has PTSD."),
    (4, DAY, "Has MÉNIÈRE'S."),
    (5, DAY, "Has cPTSDs."),
    (6, DAY, None),
    (99, DAY, "Has PTSD."),
]
SIGNALS = {
    "preset": {"note_terms": True},
    "own": {"note_terms": ["Ménière's", "100%_'; --"]},
    "mined": {"note_nlp": True},
    "drug": {"concept_ids": [DRUG]},
}


def study(signals, folder="."):
    period = {"start": "2018-01-01", "end": "2019-12-31"}
    keys = {"period": period, "condition": {"preset": "ptsd"}, "signals": signals}
    return parse_study(keys, folder)


def frames():
    ids = {"person_id": range(1, 7)}
    observed = {"observation_period_start_date": date(2017, 1, 1)}
    observed["observation_period_end_date"] = date(2020, 1, 1)
    note = pd.DataFrame(NOTES, columns=["person_id", "note_date", "note_text"])
    tables = {
        "person": ids | {"year_of_birth": 1970, "gender_concept_id": 8507},
        "observation_period": ids | observed,
        "condition_occurrence": {
            "person_id": [1],
            "condition_concept_id": PTSD,
            "condition_start_date": DAY,
        },
        "drug_exposure": {
            "person_id": [2],
            "drug_concept_id": DRUG,
            "drug_exposure_start_date": DAY,
        },
        "note": note.assign(note_id=range(11, 18)),
        "note_nlp": {
            "note_id": range(11, 17),
            "note_nlp_concept_id": [PTSD, PTSD, PTSD, DRUG, 0, PTSD],
            "note_nlp_source_concept_id": [0, 0, 0, 0, PTSD, 0],
            "term_exists": [True, False, True, True, True, None],
            "term_modifiers": [None] * 5 + ["subject=family"],
        },
    }
    return {name: pd.DataFrame(columns) for name, columns in tables.items()}


@pytest.mark.parametrize("kind", FORMATS)
def test_each_source_on_each_engine(kind, tmp_path, request):
    db, asked = write_frames(frames(), kind, tmp_path, request), study(SIGNALS)
    with open_cdm(db, tables=signal_tables(asked)) as database:
        found = read_findings(database, asked)
    flagged = {name: found.person_ids[x == 1].tolist() for name, x in found.signals.items()}
    assert flagged == {"preset": [1], "own": [4], "mined": [1, 5], "drug": [2]}
    with open_cdm(db, tables=WITH_NOTES) as database:
        notes, mined = describe_notes(database)
    assert (notes.rows, notes.first_day, notes.share_with_text) == (7, "2017-06-01", 6 / 7)
    assert (mined.persons, sorted(mined.term_exists.values())) == (6, [1, 1, 4])


@pytest.mark.parametrize("level", ["AUTOCOMMIT", "READ COMMITTED"])
def test_postgresql_keeps_the_result_on_the_server(level, postgres, tmp_path, request):
    url = sqlalchemy.make_url(write_frames(frames(), "postgresql", tmp_path, request))
    engine = sqlalchemy.create_engine(url.set(drivername="postgresql+psycopg2"))
    with engine.connect().execution_options(isolation_level=level) as link, open_cdm(link) as cdm:
        for _ in cdm.each_row("known_persons", {}):
            assert link.exec_driver_sql("SELECT name FROM pg_cursors").all()
        assert not link.exec_driver_sql("SELECT name FROM pg_cursors").all()
    engine.dispose()


def test_counts_and_a_stored_study_hold_no_path(tmp_path):
    (tmp_path / "secret.csv").write_text("person_id,case\n1,yes\n2,0.7\n3,no\n")
    asked = study({"read": {"file": "secret.csv"}, "mined": {"note_nlp": True}}, tmp_path)
    read = count_study(asked, frames()).signals["read"]
    assert (read.persons, read.coded, read.covered) == (2, 1, 3)
    assert "secret" not in asked.model_dump_json() + repr(asked)
    with pytest.raises(InputError, match="Give the study file"):
        count_study(Study.model_validate_json(asked.model_dump_json()), frames())


def test_signals_change_nothing_else():
    assert study_question(study(SIGNALS)) == study_question(study({}))
    assert signal_tables(study({"drug": SIGNALS["drug"]})) == TABLES
    assert "note_text" not in signal_tables(study({"x": SIGNALS["mined"]}))["note"].columns
    assert "Ménière's" in study(SIGNALS).marked_terms
    other = study(SIGNALS).replace(condition={"preset": "depression"})
    assert other.signals["preset"].note_terms == other.condition.preset_terms


@pytest.mark.parametrize("dialect", ENGINES)
def test_the_queries_render(dialect):
    listed = {each.template for each in list_queries(study(SIGNALS), ENGINES[dialect], "a", None)}
    assert {"notes_with_terms", "mined_terms"} <= listed


@pytest.mark.parametrize(
    ("signals", "message"),
    [
        ({"x": {}}, "exactly one"),
        ({"x": {"note_nlp": True, "preset": "ptsd"}}, "exactly one"),
        ({"x": {"min_code_days": 2}}, "no code is named"),
        ({"x": {"note_term": ["a"]}}, "note_terms"),
        ({"x": {"file": 3}}, "one file in quotes"),
        ({"note_nlp": True}, r"\[signals.NAME\]"),
        ({str(n): {"note_nlp": True} for n in range(21)}, "at most 20"),
    ],
)
def test_a_wrong_section(signals, message):
    with pytest.raises(InputError, match=message):
        study(signals)


@pytest.mark.parametrize("term", ["depress*", "%trauma%", "post* stress", "*traumatic stress"])
def test_a_wildcard_is_refused(term):
    with pytest.raises(InputError, match="has a wildcard"):
        count_study(study({"x": {"note_terms": ["PTSD", term]}}), frames())


def test_a_star_within_a_name_is_no_wildcard():
    named = study({"x": {"note_terms": ["HLA-B*27", "EF 30%", "PTSD"]}})
    plain = study({"x": {"note_terms": ["PTSD"]}})
    assert count_study(named, frames()).signals == count_study(plain, frames()).signals


def test_without_notes():
    with pytest.raises(InputError, match="note is missing or empty"):
        count_study(study(SIGNALS), {k: x for k, x in frames().items() if k != "note"})


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.csv", "person_id,case\n1,Yes\n2,unsure\n3,0.25\n9,no", [1, np.nan, 0.25, np.nan]),
        ("a.csv", "Person ID;why;verdict\n1;a;0,5\n2;b;\n3;c;N", [0.5, np.nan, 0, np.nan]),
        ("a.csv", "person_id\n1\n3\n3", [1, 0, 1, 0]),
        ("a.csv", "person_id,case\n2,yes", [0, 1, 0, 0]),
        ("a.jsonl", '{"person_id":1,"case":false}\n\n{"person_id":"2","case":0.9}', [0, 0.9]),
        ("a.jsonl", "[1]", "Line 1"),
        ("a.csv", "person_id,case\n1,80", "line 2.*probability from 0 to 1"),
        ("a.csv", "person_id,case\n1,yes\n1,no", "another verdict"),
        ("a.csv", "person_id,case\nA1,yes", "whole number"),
        ("a.csv", "person_id,case\n77,yes", "None of its persons"),
        ("a.csv", "person_id,x,y\n1,1,0", "Several columns"),
        ("a.csv", "mrn,x\n1,1", "no column"),
    ],
)
def test_verdicts(name, text, expected, tmp_path):
    (tmp_path / name).write_text(text)
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            read_verdicts(tmp_path / name, np.arange(1, 5))
    else:
        ids = np.arange(1, len(expected) + 1)
        np.testing.assert_array_equal(read_verdicts(tmp_path / name, ids), expected)


def test_a_column_may_be_named_after_the_signal_or_the_condition(tmp_path):
    asked = study({"reader": {"file": "a.csv"}}, tmp_path)
    for column in ("Reader", "ptsd"):
        (tmp_path / "a.csv").write_text(f"person_id,{column}\n1,1\n2,0")
        assert count_study(asked, frames()).signals["reader"].persons == 1
    (tmp_path / "a.csv").write_text("person_id,female\n1,1\n2,0")
    with pytest.raises(InputError, match='"female" does not say that it is a verdict'):
        count_study(asked, frames())
