"""Redshift's driver on PostgreSQL, from which it descends, and Hive's on Spark's Thrift server."""

import os
from dataclasses import replace
from shutil import which

import pytest
from sqlglot import exp

from omop_pu.cdm.db.engines import BY_BACKEND, ENGINES
from omop_pu.core.errors import InputError
from tests.cdm import definitions as d
from tests.cdm.formats import results
from tests.conftest import unavailable
from tests.support import small_cdm as c, spark

pytestmark = pytest.mark.server
TABLES = c.cdm(
    condition_occurrence=[c.event(1, c.PTSD), c.event(2, code="F43.12"), c.event(3, c.ANXIETY)],
    measurement=[c.event(3, source=c.F43_10), c.event(4, c.SCORE, value=7.5)],
    drug_exposure=[c.event(4, c.TABLET)],
    procedure_occurrence=None,
)


@pytest.fixture
def redshift(postgres, monkeypatch):
    """PostgreSQL lacks Redshift's DATEDIFF and VARCHAR(MAX), so the SQL is PostgreSQL's."""
    own = ENGINES["postgresql"]
    engine = replace(ENGINES["redshift"], dialect=own.dialect, rewrites=own.rewrites)
    monkeypatch.setitem(BY_BACKEND, "redshift", engine)
    database = postgres.create_database()
    url = c.write_postgres(TABLES, postgres.url(database))
    d.execute(url, 'ALTER TABLE measurement RENAME TO "MEASUREMENT"')
    return url, database


def as_redshift(url):
    return f"redshift+psycopg2://{url.partition('://')[2].partition('?')[0]}?sslmode=disable"


def test_redshifts_driver(redshift, tmp_path):
    url, database = redshift
    found = results(as_redshift(url), cdm_schema=f"{database}.PUBLIC")
    assert found == results(c.write_sqlite(TABLES, tmp_path))
    assert found["code days"] == [1, 1, 1, 0]


def test_a_table_that_may_not_be_read_is_not_taken_for_missing(redshift, postgres):
    url, database = redshift
    d.execute(
        url,
        f"CREATE ROLE {database}_reader LOGIN PASSWORD 'planted'",
        f"GRANT USAGE ON SCHEMA public TO {database}_reader",
        f"GRANT SELECT ON person, observation_period, condition_occurrence TO {database}_reader",
    )
    with pytest.raises(InputError, match="lacks a right"):
        results(as_redshift(postgres.url(database, f"{database}_reader", "planted")))


def test_hives_driver_on_spark(tmp_path):
    from pyhive import hive

    if not (which("java") and os.environ.get("SPARK_HOME")):
        unavailable("Java is not installed, or SPARK_HOME is not set")
    with spark.running_thrift_server(tmp_path) as port:
        cursor = hive.connect("127.0.0.1", port).cursor()
        cursor.execute("CREATE DATABASE omop")
        for table, rows in TABLES.items():
            columns = c.COLUMNS[table].replace("TEXT", "STRING").replace("NUMERIC", "DOUBLE")
            cursor.execute(f"CREATE TABLE omop.{table} ({columns}) USING parquet")
            if rows:
                values = ", ".join(f"({', '.join(map(literal, row))})" for row in rows)
                cursor.execute(f"INSERT INTO omop.{table} VALUES {values}")
        found = results(f"hive://127.0.0.1:{port}/default", cdm_schema="omop")
    assert found == results(c.write_sqlite(TABLES, tmp_path))


def literal(value):
    return exp.convert(value).sql("spark")
