"""`omop-pu sql`, and the engines that are reached through the user's own driver."""

import re
import sqlite3
from contextlib import closing
from dataclasses import replace
from itertools import count, product
from random import Random

import duckdb
import psycopg2
import pytest
import sqlalchemy
import sqlglot
from sqlglot import exp
from typer.testing import CliRunner

from omop_pu import check_cdm
from omop_pu.cdm import extract_cohort, list_queries, open_cdm
from omop_pu.cdm.census.census import Request, take_census
from omop_pu.cdm.db import database as database_module
from omop_pu.cdm.db.addresses import describe_url
from omop_pu.cdm.db.connections import connect_as_given
from omop_pu.cdm.db.engines import BY_BACKEND, ENGINES, by_batches
from omop_pu.cdm.db.failures import explain_driver_error
from omop_pu.cli import app
from omop_pu.core.errors import InputError
from omop_pu.core.files import sql_files, sql_text
from omop_pu.workflows.study_sql import study_sql
from tests.cdm.formats import results, write_duckdb
from tests.cdm.test_against_oracle import generate
from tests.support import small_cdm as c
from tests.support.features import extract_features

RUN_HERE = ["sqlite", "postgresql", "duckdb"]
RENDERED_ONLY = [name for name in ENGINES if name not in RUN_HERE]
# A run asks these in pieces, or for more ids.
ASKED_OTHERWISE = {
    "relatives",
    "ingredients",
    "concept_names",
    "cdm_source",
    "vocabulary_version",
    "replacements",
}
RESULTS = [
    statement
    for table in ("measurement", "observation")
    for statement in (
        # Every record twice, in two units.
        f"UPDATE {table} SET value_as_concept_id = {c.UNLISTED}, value_as_number = 3",
        f"CREATE TABLE old_{table} AS SELECT * FROM {table}",
        f"UPDATE old_{table} SET unit_concept_id = 1",
        f"UPDATE {table} SET unit_concept_id = 2",
        f"INSERT INTO {table} SELECT * FROM old_{table}",
    )
]


@pytest.fixture(scope="module")
def case():
    generated = (generate(Random(seed)) for seed in count())
    tables, asked = next(each for each in generated if each[0].keys() == c.COLUMNS.keys())
    tables["person"] = [(id_, 1930, *rest) for id_, _, *rest in tables["person"]]
    codes = {"concept_ids": [c.PTSD], "icd10cm": ["F43.1*", "V62.0"], "icd9cm": ["309.8*"]}
    period = (asked.period.start, asked.period.end)
    features = {"exclude_concept_ids": [c.SCORE]}
    return tables, c.study(period=period, features=features, lookback_days=3, **codes)


def rows(connection, query):
    cursor = connection.cursor()
    cursor.execute(query)
    return sorted(cursor.fetchall(), key=repr)


def compared(queries):
    return [query for query in queries if query.template not in ASKED_OTHERWISE]


@pytest.mark.slow
@pytest.mark.parametrize("dialect", RUN_HERE)
def test_the_listing_gives_the_rows_of_a_run(case, dialect, tmp_path, request):
    tables, study = case
    if dialect == "postgresql":
        db = c.write_postgres(tables, request.getfixturevalue("postgres_url"))
    else:
        db = {"sqlite": c.write_sqlite, "duckdb": write_duckdb}[dialect](tables, tmp_path)
    driver = {"sqlite": sqlite3, "postgresql": psycopg2, "duckdb": duckdb}[dialect]
    with closing(driver.connect(db)) as connection:
        for statement in dict.fromkeys(
            [*c.WITH_CARE_SITES, *c.AS_LISTED, *c.WITH_RESULTS, *RESULTS]
        ):
            connection.cursor().execute(statement)
        connection.commit()
    with open_cdm(db) as database:
        cohort = extract_cohort(database, study)
        extract_features(database, study, cohort)
    listed = list_queries(study, ENGINES[dialect], None, None)
    checks = {"any_row", "date_storage", "postgresql_settings", "stand_in_needed"}
    ran = [each for each in database.statements if each[0] not in checks | ASKED_OTHERWISE]
    with open_cdm(db) as large:
        take_census(large, [Request(study, seed=1)])
    ran += [each for each in large.statements if each[0] in ("person_rows", "census")]
    with closing(driver.connect(db)) as connection:
        if dialect == "postgresql":
            connection.cursor().execute("SET jit = off")
        expected = [(name, rows(connection, query)) for name, query in ran]
        found = [(query.template, rows(connection, query.sql)) for query in compared(listed)]
    ours, theirs = (
        {(name, row) for name, answer in x for row in answer} for x in (found, expected)
    )
    # A run asks only for a part of the candidates, who are the population.
    candidates = {each for each in ours if each[0] == "candidates"}
    assert sorted(row[0] for _, row in candidates) == cohort.person_ids.tolist()
    # A run also asks for the source codes that it finds on the first records.
    assert ours - candidates <= theirs and {name for name, _ in theirs - ours} <= {"code_records"}
    assert {name for name, _ in ours} == {name for name, _ in found}


@pytest.mark.slow
@pytest.mark.parametrize("dialect", RENDERED_ONLY)
def test_a_rendering_means_the_same_when_translated_back(case, dialect, tmp_path):
    """Catches a swapped DATEDIFF or a broken query. Only the engine itself can prove more."""
    tables, study = case
    engine = ENGINES[dialect]
    own = compared(list_queries(study, ENGINES["duckdb"], None, None))
    theirs = compared(list_queries(study, engine, None, None))
    with closing(duckdb.connect(write_duckdb(tables, tmp_path))) as connection:
        for statement in [*c.AS_LISTED, *c.WITH_RESULTS]:
            connection.execute(statement)
        for expected, query in zip(own, theirs, strict=True):
            if query.template in ("persons", "census", "period_days", "records", "visit_records"):
                [back] = sqlglot.transpile(query.sql, engine.dialect, "duckdb")
                assert rows(connection, back) == rows(connection, expected.sql), query.template


def test_databricks_counts_calendar_days_and_not_spans_of_24_hours(case):
    script = study_sql(case[1], "databricks")
    assert "UNIX_DATE(" in script and "DATEDIFF" not in script


def test_no_template_leaves_the_precedence_of_a_remainder_to_the_parser():
    """sqlglot reads `a + b % c` as `(a + b) % c`, and BigQuery's MOD would then be wrong."""
    portable = [name for name in sql_files() if not name.startswith(("circe_", "duckdb_"))]
    remainders = [
        each
        for name in portable
        if " % " in (text := sql_text(name))
        for each in sqlglot.parse_one(text, "snowflake").find_all(exp.Mod)
    ]
    assert remainders
    for each in remainders:
        assert not any(isinstance(side, exp.Binary) for side in (each.this, each.expression)), each


def test_the_rules_of_sql_server(case):
    script = study_sql(case[1], "tsql", cdm_schema="omop.dbo")
    assert "[omop].[dbo].[person]" in script
    assert not re.search(r"\b(LIMIT|LENGTH|TRIM|NULLS|TRUE|FALSE|DOUBLE)\b|VARCHAR\)", script)
    assert script.count("WITH ") == script.count("\nWITH ")
    assert not re.search(r"\b(THEN|ELSE) ((?!WHEN).)*(=|<>)", script)


@pytest.mark.parametrize("dialect", ENGINES)
def test_what_the_user_wrote_stays_text(dialect):
    schema, code = "A]\"`'; DROP %S\n--", "X';\\:A%"
    engine = ENGINES[dialect]
    listed = list_queries(c.study(icd10cm=[code]), engine, schema, None)
    [text] = [query.sql for query in listed if query.template == "icd_concepts"]
    [query] = sqlglot.parse(text, engine.dialect)
    assert query.find(exp.Table).db == schema
    assert code in {literal.name for literal in query.find_all(exp.Literal)}


def test_the_command():
    period = ["--condition", "ptsd", "--start", "2018-01-01", "--end", "2019-12-31"]
    schemas = ["--cdm-schema", "cdm", "--vocab-schema", "vocab"]
    done = CliRunner().invoke(app, ["sql", "--dialect", "snowflake", *period, *schemas])
    assert done.exit_code == 0
    assert '"CDM"."PERSON"' in done.stdout and '"VOCAB"."CONCEPT"' in done.stdout
    with pytest.raises(InputError, match='mean "postgresql"'):
        study_sql(c.study(), "postgres")


def test_the_path_for_a_users_own_driver(case, postgres_url, monkeypatch):
    tables, study = case
    db = c.write_postgres(tables, postgres_url)
    expected = results(db, study)
    plain = replace(ENGINES["postgresql"], connect=connect_as_given, transfer=by_batches)
    monkeypatch.setitem(BY_BACKEND, "postgresql", plain)
    assert results(db, study) == expected


@pytest.mark.parametrize(
    "text",
    [
        "mssql+pyodbc:///?odbc_connect=Server%3D{}%3BPWD%3D%7Bplanted%3B1%7D",
        "databricks://{}?access_token=planted;1",
    ],
)
def test_secrets_in_a_drivers_options_are_never_shown(text):
    one, other = (sqlalchemy.make_url(text.format(host)) for host in ("one", "other"))
    assert describe_url(one) != describe_url(other)
    shown = describe_url(one) + str(explain_driver_error(OSError("rejected planted;1"), one))
    assert "planted" not in shown


@pytest.mark.slow
def test_the_longest_list_of_concepts_fits_every_dialect(tmp_path, monkeypatch):
    """BigQuery and Snowflake take 1 MB, and Snowflake 16,384 items in a list. Others take more."""
    asked, render = [], database_module.render
    monkeypatch.setattr(database_module, "render", lambda *x: asked.append(x) or render(*x))
    ids = [c.PTSD, *range(2_100_000_001, 2_100_020_000)]
    tables = c.cdm(condition_occurrence=[c.event(1, c.PTSD), c.event(2, ids[-1])])
    study = c.study(concept_ids=ids)
    cohort, _ = c.extract(db := write_duckdb(tables, tmp_path), study)
    assert cohort.coded.sum() == 2
    check_cdm(db, study)
    longest = {}
    for template, engine, *rest in asked:
        size = len(render(template, engine, *rest))
        longest[template] = max(longest.get(template, (0,)), (size, rest), key=lambda x: x[0])
    long = {template: rest for template, (size, rest) in longest.items() if size > 50_000}
    assert "code_records" in long
    for (template, rest), engine in product(long.items(), ENGINES.values()):
        query = render(template, engine, *rest)
        assert len(query.encode()) < 1_000_000, (template, engine.name)
        assert max(each.count(",") for each in re.split(r"[()]", query)) < 16_384, template
