import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date

import pandas as pd
import psycopg2
import pytest

from omop_pu import InputError, SystemFailure, write_cohort
from omop_pu.cdm.db.cohort_writer import WRITERS_LOCK
from omop_pu.runs.cache.keys import study_question
from omop_pu.runs.finished import read_store
from omop_pu.runs.folder import RunFolder
from omop_pu.runs.publishing import publish
from omop_pu.runs.store import store_files
from tests.support import planted_run as p, small_cdm as c
from tests.support.in_process import command

RESULTS, CDM = p.quoted(p.RESULTS_SCHEMA), p.quoted(p.CDM_SCHEMA)
SHAPE = "cohort_definition_id INT, subject_id {}, cohort_start_date DATE, cohort_end_date DATE"
OTHER_COHORT = (9, 1, c.START, c.END)


@pytest.fixture
def run(postgres, tmp_path_factory):
    """With an empty results schema."""
    run = p.planted_run(postgres, tmp_path_factory.getbasetemp())
    sql(run, f"DROP SCHEMA IF EXISTS {RESULTS} CASCADE; CREATE SCHEMA {RESULTS}")
    return run


def sql(run, statement):
    with closing(psycopg2.connect(run.url)) as connection, connection:
        cursor = connection.cursor()
        cursor.execute(statement)
        return cursor.description and sorted(cursor.fetchall())


def write(run, **changes):
    arguments = {"folder": run.folder, "db": run.url}
    arguments |= {"results_schema": p.RESULTS_SCHEMA, "coded_id": 1, "probable_id": 2}
    return write_cohort(**arguments | changes)


def with_another_cohort(run, id_type="BIGINT"):
    sql(run, f"CREATE TABLE {RESULTS}.cohort ({SHAPE.format(id_type)})")
    sql(run, f"INSERT INTO {RESULTS}.cohort VALUES (9, 1, '{c.START}', '{c.END}')")


def test_the_cases_are_written_exactly_and_inside_observation(run):
    ids = ("--coded-id", 1, "--probable-id", 2, "--threshold", 0.3, "--table", "T%s'\";")
    done = command(
        "write-cohort", run.folder, *run.source, "--results-schema", p.RESULTS_SCHEMA, *ids
    )
    assert done.returncode == 0, done.stderr
    table = "t%s'\";"
    rows = sql(run, f"SELECT * FROM {RESULTS}.{p.quoted(table)}")
    persons = pd.read_csv(run.folder / "private/persons.csv", float_precision="round_trip")
    probable = persons[~persons.coded & (persons.probability >= 0.3)]
    expected = [(1, id_, persons.probability[k]) for k, id_ in enumerate(p.IDS[: p.CODED])]
    expected += [(2, row.person_id, row.probability) for row in probable.itertuples()]
    assert sql(run, f"SELECT * FROM {RESULTS}.{p.quoted(table + '_probability')}") == expected
    assert {row[:2] for row in rows} == {row[:2] for row in expected}

    def entries(id_):
        return [row[2:] for row in rows if row[1] == id_]

    split, whole = (next(i for i in probable.person_id if i in p.IDS[k::2]) for k in (0, 1))
    later = [(date(2018, 9, 1), date(2018, 12, 31)), (date(2019, 6, 1), c.END)]
    assert entries(p.IDS[1]) == [(c.DAY, c.END)]
    assert entries(p.IDS[0]) == [(c.DAY, date(2018, 8, 31)), *later]
    assert entries(whole) == [(c.START, c.END)]
    earlier = [(c.START, date(2018, 3, 31)), (date(2018, 4, 1), date(2018, 8, 31))]
    assert entries(split) == earlier + later


def test_only_its_own_ids_are_replaced_and_only_on_request(run):
    with_another_cohort(run)
    first = write(run, threshold=0.01)
    before = sql(run, f"SELECT * FROM {RESULTS}.cohort")
    with pytest.raises(InputError, match="--replace"):
        write(run, coded_id=3)
    assert sql(run, f"SELECT * FROM {RESULTS}.cohort") == before
    second = write(run, threshold=0.3, replace=True)
    assert 0 < second.probable < first.probable
    for table in ("cohort", "cohort_probability"):
        query = f"SELECT COUNT(DISTINCT subject_id) FROM {RESULTS}.{table}"
        assert sql(run, f"{query} WHERE cohort_definition_id = 2") == [(second.probable,)]
    assert sql(run, f"SELECT * FROM {RESULTS}.cohort")[-1] == OTHER_COHORT


@pytest.mark.parametrize("replace", [False, True])
def test_two_writers_at_once_do_not_interleave(run, replace):
    """Both are held until both wait, and then let go together."""
    with ThreadPoolExecutor(2) as pool, closing(psycopg2.connect(run.url)) as holder:
        holder.cursor().execute(f"SELECT pg_advisory_lock({WRITERS_LOCK})")
        writers = [pool.submit(write, run, threshold=x, replace=replace) for x in (0.01, 0.3)]
        waiting = "SELECT 1, pg_sleep(0.02) FROM pg_locks WHERE NOT granted"
        while len(sql(run, waiting)) < 2:
            assert not any(writer.done() for writer in writers)
    written = [each.result() for each in writers if not each.exception()]
    assert len(written) == 1 + replace
    assert all("--replace" in str(each.exception()) for each in writers if each.exception())
    probable, entries = (
        sql(run, f"SELECT * FROM {RESULTS}.{table} WHERE cohort_definition_id = 2")
        for table in ("cohort_probability", "cohort")
    )
    assert len(probable) in {each.probable for each in written}
    assert len(entries) == len(set(entries))
    assert {row[1] for row in entries} == {row[1] for row in probable}


def test_a_late_failure_undoes_the_replacement(run):
    write(run)
    before = sql(run, f"SELECT * FROM {RESULTS}.cohort")
    sql(run, f"ALTER TABLE {RESULTS}.cohort_probability ADD CHECK (probability < 0) NOT VALID")
    with pytest.raises(SystemFailure) as failure:
        write(run, threshold=0.01, replace=True)
    assert str(p.IDS[0])[:15] not in str(failure.value)
    assert sql(run, f"SELECT * FROM {RESULTS}.cohort") == before


@pytest.mark.parametrize(
    ("id_type", "words"),
    [("FLOAT8", "another shape"), ("BIGINT, x INT", "another shape"), ("INT", "too large")],
)
def test_a_table_that_does_not_fit_is_left_alone(run, id_type, words):
    sql(run, f"CREATE TABLE {RESULTS}.cohort ({SHAPE.format(id_type)})")
    with pytest.raises(InputError, match=words):
        write(run)
    assert sql(run, "SELECT tablename FROM pg_tables WHERE tablename ~ '^cohort'") == [("cohort",)]
    assert not sql(run, f"SELECT * FROM {RESULTS}.cohort")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"results_schema": p.CDM_SCHEMA}, "only read"),
        ({"table": "Death"}, "CDM table"),
        ({"table": "x" * 52}, "1 to 51"),
        ({"probable_id": 1}, "two different"),
        ({"threshold": float("nan")}, "probability"),
        ({"study": c.study()}, "another study"),
        ({"db": "cdm.sqlite"}, "only to PostgreSQL"),
    ],
)
def test_wrong_arguments_are_refused(run, changes, words):
    with pytest.raises(InputError, match=words):
        write(run, **changes)


def test_another_or_a_changed_database_is_refused(run, postgres):
    copy = f"{run.database}_copy"
    postgres.execute("postgres", f"CREATE DATABASE {copy} TEMPLATE {run.database}")
    with pytest.raises(InputError, match="another database"):
        write(run, db=postgres.url(copy))
    table = f"{CDM}.condition_occurrence"
    sql(run, f"INSERT INTO {table} VALUES ({p.IDS[-1]}, '{c.DAY}', {c.PTSD})")
    try:
        with pytest.raises(InputError, match="changed since"):
            write(run)
    finally:
        sql(run, f"DELETE FROM {table} WHERE condition_source_concept_id IS NULL")


def test_a_reader_is_told_which_rights_it_lacks(run, postgres):
    sql(
        run,
        f"CREATE ROLE cohort_reader LOGIN PASSWORD 'x'; GRANT USAGE ON SCHEMA {CDM} TO "
        f"cohort_reader; GRANT SELECT ON ALL TABLES IN SCHEMA {CDM} TO cohort_reader",
    )
    with pytest.raises(InputError, match="cannot write"):
        write(run, db=postgres.url(run.database, "cohort_reader", "x"))


def restore(folder, without=(), **changes):
    """Stores the run again with changed results, and without some of its persons' columns."""
    store = read_store(folder)
    results = store.results.model_copy(update=changes)
    persons = store.persons.drop(columns=list(without))
    publish(folder, store.manifest, store_files(results, store.analysis, persons))


def test_a_study_of_a_cohort_needs_its_file_and_keeps_its_cohort(run, tmp_path):
    source = {"schema": p.RESULTS_SCHEMA, "table": "cohort", "id": 9}
    study = c.study(preset="ptsd", cohort_table=source)
    sql(run, f"CREATE TABLE {RESULTS}.cohort ({SHAPE.format('BIGINT')})")
    entries = ", ".join(f"(9, {id_}, '2019-02-02', '2019-07-07')" for id_ in p.IDS[: p.CODED])
    sql(run, f"INSERT INTO {RESULTS}.cohort VALUES {entries}")
    # The cohort holds the same coded persons, so the run is relabelled and not fitted again.
    folder = shutil.copytree(run.folder, tmp_path / "run")
    restore(folder, study=study)
    stored = json.loads((manifest := folder / "private/run.json").read_bytes())
    stored["fingerprint"] |= RunFolder(tmp_path / "x", {"study": study_question(study)}).fingerprint
    manifest.write_text(json.dumps(stored))

    with pytest.raises(InputError, match="--study"):
        write(run, folder=folder)
    with pytest.raises(InputError, match="itself reads cohort 9"):
        write(run, folder=folder, study=study, coded_id=9, replace=True)
    assert write(run, folder=folder, study=study).coded == p.CODED
    query = (
        f"SELECT DISTINCT cohort_start_date FROM {RESULTS}.cohort WHERE cohort_definition_id = 1"
    )
    assert sql(run, query) == [(date(2019, 2, 2),), (date(2019, 6, 1),)]


def test_a_run_without_probabilities_or_a_cdm_is_refused(run, tmp_path):
    folder = shutil.copytree(run.folder, tmp_path / "run")
    restore(folder, without=["probability"])
    with pytest.raises(InputError, match="no probabilities"):
        write(run, folder=folder)
    restore(folder, study=None)
    with pytest.raises(InputError, match="no CDM"):
        write(run, folder=folder)
