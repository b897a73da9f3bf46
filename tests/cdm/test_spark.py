"""Against one real Spark Connect server, which the last test kills."""

import json
import shutil
import sys
from dataclasses import replace
from importlib.util import find_spec
from random import Random

import duckdb
import numpy as np
import pytest

from omop_pu import check_cdm
from omop_pu.cdm import database_url, draw_sample, extract_cohort, open_cdm
from omop_pu.cdm.census.cells import count_cells
from omop_pu.cdm.cohort.observation import DAYS
from omop_pu.cdm.db.addresses import describe_url
from omop_pu.cdm.db.engines import ENGINES
from omop_pu.cdm.db.failures import explain_driver_error
from omop_pu.cdm.db.self_test import self_test
from omop_pu.cdm.db.spark import spark_remote
from omop_pu.cdm.features.extraction import FeatureReader
from omop_pu.cdm.features.records import Records
from omop_pu.core.errors import InputError, SystemFailure
from omop_pu.study.window import window_values
from tests.cdm.formats import both_passes, results, write_duckdb
from tests.cdm.test_against_oracle import PERIOD, PERSONS, generate
from tests.conftest import unavailable
from tests.support import small_cdm as c
from tests.support.command_line import PTSD, assert_refused
from tests.support.in_process import command
from tests.support.postgres import free_port
from tests.support.spark import TOKEN, running_server

SCHEMAS = {"cdm_schema": "spark_catalog.CDM", "vocab_schema": "vocab"}
CODES = {"concept_ids": [c.PTSD], "icd10cm": ["F43.1*", "V62.0"], "icd9cm": ["309.8*"]}
STUDY = c.study(period=PERIOD, lookback_days=3, **CODES)
LONG_ANSWER = 500_000


@pytest.fixture(scope="module")
def tables():
    generated = (generate(Random(seed))[0] for seed in range(100))
    tables = next(each for each in generated if each.keys() == c.COLUMNS.keys())
    tables["person"] = [(id_, 1930, *rest) for id_, _, *rest in tables["person"]]
    others = [-(2**63), *range(-30, -1), 2**63 - 1]
    tables["person"] += [(id_, 1970 if id_ % 5 == 0 else 1940, 8532, 0, 0) for id_ in others]
    tables["observation_period"] += [(id_, *PERIOD) for id_ in others]
    tables["condition_occurrence"] += [c.event(id_, c.PTSD, PERIOD[0]) for id_ in others[::2]]
    tables["condition_occurrence"] += [c.event(id_, c.UNLISTED, PERIOD[1]) for id_ in others[::3]]
    return tables


@pytest.fixture(scope="module")
def sqlite(tables, tmp_path_factory):
    return c.write_sqlite(tables, tmp_path_factory.mktemp("sqlite"))


@pytest.fixture(scope="module")
def spark(tables, tmp_path_factory):
    if not find_spec("pyspark") or not shutil.which("java"):
        unavailable("Spark's server needs pyspark and Java")
    from pyspark.sql.connect.session import SparkSession

    folder = tmp_path_factory.mktemp("spark")
    with running_server(folder) as server, duckdb.connect(write_duckdb(tables, folder)) as source:
        session = SparkSession(server.url())
        for schema in ("cdm", "vocab", "endless"):
            session.sql(f"CREATE SCHEMA {schema}")
        for name in tables:
            path = folder / f"{name}.parquet"
            columns = c.COLUMNS[name].replace("NUMERIC", "DOUBLE").replace("TEXT", "STRING")
            rows = source.table(name)
            if name == "observation":
                # Midnight in UTC is the day before in the server's own time zone.
                columns = columns.replace(" DATE", " TIMESTAMP")
                rows = rows.select("* REPLACE (observation_date::TIMESTAMP AS observation_date)")
            rows.write_parquet(str(path))
            table = f"{'vocab' if name in c.VOCABULARY else 'cdm'}.{name}"
            session.sql(f"CREATE TABLE {table} ({columns}) USING parquet LOCATION '{path}'")
        for name, query in {
            "person": f"SELECT id person_id, 1 year_of_birth, 0 gender_concept_id "
            f"FROM RANGE({LONG_ANSWER})",
            "observation_period": "SELECT * FROM cdm.observation_period",
            "condition_occurrence": "SELECT * FROM cdm.condition_occurrence",
        }.items():
            session.sql(f"CREATE VIEW endless.{name} AS {query}")
        session.stop()
        yield server


def test_a_reference_tests_queries_give_the_same_rows(spark, sqlite, tables):
    concepts = {row[2] for row in tables["measurement"] + tables["observation"]}
    values = {**window_values(STUDY), "reference_concept_ids": concepts - {None}}
    values["reference_codes"] = ["4548-4"]

    def rows(db, **schemas):
        with open_cdm(db, **schemas) as database:
            return [
                set(database.rows("reference_results", values, events=[table]))
                for table in ("measurement", "observation")
            ]

    expected = rows(sqlite)
    assert expected[0] and rows(spark.url(), **SCHEMAS) == expected


@pytest.mark.parametrize("dialect", ["spark", "databricks"])
def test_the_self_test_passes(spark, dialect):
    with open_cdm(spark.url(), **SCHEMAS) as database:
        database.engine = replace(ENGINES[dialect], transfer=database.engine.transfer)
        finding = self_test(database)
    assert finding.level == "ok", finding.message


def test_the_counts_and_features_are_those_of_sqlite(spark, sqlite):
    found = results(spark.url(), STUDY, **SCHEMAS)
    assert found == results(sqlite, STUDY)
    assert len(set(found["persons"]) & set(PERSONS)) > 2
    assert {column.id % 1000 for column in found["columns"]} >= {960, 961, 962, 963, 971, 980}


def test_both_passes_of_a_large_study_are_those_of_sqlite(spark, sqlite):
    found = both_passes(spark.url(), STUDY, **SCHEMAS)
    assert found == both_passes(sqlite, STUDY) and all(found)


def test_the_census_of_a_follow_up_by_site_is_that_of_sqlite(spark, sqlite):
    study = c.study(period=PERIOD, **CODES)
    study = study.replace(follow_up={"washout_days": 3}, strata={"by": [["care_site"]]})

    def cells(db, **schemas):
        with open_cdm(db, **schemas) as database:
            return sorted(count_cells(database, study).to_numpy().tolist())

    expected = cells(sqlite)
    assert expected[0][0] == 0 and cells(spark.url(), **SCHEMAS) == expected


def test_an_own_query_sees_what_it_does_in_sqlite(spark, sqlite, tmp_path):
    (query := tmp_path / "all.sql").write_text(
        "SELECT person_id, 0 AS concept_id, COUNT(*) AS amount FROM cdm.condition_occurrence "
        "GROUP BY person_id"
    )
    study = c.study(period=PERIOD, features={"sql": {"all": query}}, **CODES)

    def rows(db, **schemas):
        with open_cdm(db, **schemas) as database:
            cohort = extract_cohort(database, study)
            return FeatureReader(database, study, cohort, Records(database, {})).own_rows[0]

    assert rows(spark.url(), **SCHEMAS).tolist() == rows(sqlite).tolist() != []


def test_the_sample_is_that_of_sqlite(spark, sqlite):
    def sampled(db, **schemas):
        with open_cdm(db, **schemas) as database:
            assert TOKEN not in database.identity
            draw_sample(database, STUDY, 12, seed=5)
            sent = database.integers("period_days", DAYS, ("person_id", "first", "last"))
            return database.sample, sorted(sent.tolist())

    assert sampled(spark.url(), **SCHEMAS) == sampled(sqlite)


def test_the_check_finds_what_it_does_in_sqlite(spark, sqlite):
    schemas = ["--cdm-schema", "cdm", "--vocab-schema", "spark_catalog.vocab"]
    period = ["--condition", "ptsd", "--start", PERIOD[0], "--end", PERIOD[1]]
    done = command("check", *period, "--db", spark.url(), *schemas, "--json")
    assert TOKEN not in done.stdout + done.stderr
    found = json.loads(done.stdout)
    expected = check_cdm(sqlite, c.study(period=PERIOD)).model_dump(mode="json")
    assert found["source"]["engine"] == "Spark"
    for key in ("tables", "population", "attrition", "years", "orphan_periods"):
        assert found[key] == expected[key]
        assert found[key]
    assert [each["code"] for each in found["findings"]] == [
        each["code"] for each in expected["findings"]
    ]


@pytest.mark.parametrize(
    ("token", "schema", "words"),
    [
        ("planted-wrong", "cdm", "rejected the token"),
        (TOKEN, "absent", "give one of: cdm"),
        (TOKEN, "absent.cdm", "catalogue or schema is unknown"),
        (TOKEN, "", "lacks the table person"),
    ],
)
def test_a_wrong_token_or_schema_is_named(spark, token, schema, words):
    done = command("count", *PTSD, "--db", spark.url(token), "--cdm-schema", schema)
    assert_refused(done, words)
    assert "planted" not in done.stderr


def test_a_server_that_dies_gives_no_short_answer(spark, monkeypatch):
    monkeypatch.setattr("omop_pu.cdm.db.spark.RETRIES", 1)
    received = []

    def receive(chunk):
        received.append(len(chunk))
        spark.process.kill()

    with open_cdm(spark.url(), "endless") as database:
        with pytest.raises(SystemFailure, match="connection to it was lost"):
            database.stream("known_persons", {}, np.dtype([("id", np.int64)]), receive)
        with pytest.raises(SystemFailure, match="cannot be reached"):
            extract_cohort(database, STUDY)
    assert 0 < sum(received) < LONG_ANSWER


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyspark.sql.connect.session", None)
    with (
        pytest.raises(InputError, match=r"\.\[spark\]"),
        open_cdm(f"sc://127.0.0.1:{free_port()}"),
    ):
        pass


def test_a_url_keeps_its_options_and_hides_its_token():
    one, other = (
        database_url(
            f"sc://host:443/;token=planted%3B==;use_ssl=true;x-databricks-cluster-id={id_}"
        )
        for id_ in "ab"
    )
    assert spark_remote(one) == (
        "sc://host:443/;use_ssl=true;x-databricks-cluster-id=a;token=planted%3B%3D%3D"
    )
    assert describe_url(one) != describe_url(other)
    failure = explain_driver_error(OSError(f"{spark_remote(one)} and planted;=="), one)
    assert "planted" not in f"{one} {one!r} {describe_url(one)} {failure}"


@pytest.mark.parametrize(
    "text",
    [
        "sc://host;token=planted",
        "sc://host/cdm;token=planted",
        "sc://host:99999/;token=planted",
        "sc://host/?token=planted",
        "sc://me:planted@host",
        "sc:/host/;token=planted",
        "my.host:443/;token=planted",
    ],
)
def test_a_malformed_url_is_not_repeated(text):
    with pytest.raises(InputError, match="malformed") as refused:
        database_url(text)
    assert "planted" not in str(refused.value)
