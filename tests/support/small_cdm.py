"""Small CDMs written out row by row: a dict from table name to a list of tuples."""

import sqlite3
import uuid
from contextlib import closing
from datetime import date

import psycopg2
from psycopg2.extras import execute_values

from omop_pu.cdm import extract_cohort, open_cdm
from omop_pu.study.file import parse_study
from tests.support.features import extract_features

EVENT_TABLES = {
    "visit_occurrence": ("visit", "visit_start_date"),
    "condition_occurrence": ("condition", "condition_start_date"),
    "drug_exposure": ("drug", "drug_exposure_start_date"),
    "procedure_occurrence": ("procedure", "procedure_date"),
    "measurement": ("measurement", "measurement_date"),
    "observation": ("observation", "observation_date"),
}
COLUMNS = {
    "person": "person_id BIGINT, year_of_birth INT, gender_concept_id INT, race_concept_id INT, "
    "ethnicity_concept_id INT",
    "observation_period": "person_id BIGINT, observation_period_start_date DATE, "
    "observation_period_end_date DATE",
    **{
        table: f"person_id BIGINT, {day} DATE, {prefix}_concept_id INT, "
        f"{prefix}_source_concept_id INT, {prefix}_source_value VARCHAR(50), "
        "value_as_number NUMERIC, range_low NUMERIC, range_high NUMERIC"
        for table, (prefix, day) in EVENT_TABLES.items()
    },
    "concept": "concept_id INT, concept_name TEXT, vocabulary_id TEXT, concept_class_id TEXT, "
    "concept_code TEXT",
    "concept_ancestor": "ancestor_concept_id INT, descendant_concept_id INT",
    "concept_relationship": "concept_id_1 INT, concept_id_2 INT, relationship_id TEXT",
}
# Adds the optional columns that only the checks read.
_SITES_AND_LEVELS = [
    "ALTER TABLE visit_occurrence ADD COLUMN care_site_id INT",
    "ALTER TABLE concept_ancestor ADD COLUMN min_levels_of_separation INT",
]
WITH_CARE_SITES = [
    *_SITES_AND_LEVELS,
    "ALTER TABLE person ADD COLUMN care_site_id INT",
    "CREATE TABLE care_site (care_site_id INT, care_site_name VARCHAR(50))",
    "INSERT INTO care_site VALUES (1, 'North'), (2, NULL)",
    "UPDATE person SET care_site_id = 1 WHERE person_id > 0",
    "UPDATE visit_occurrence SET care_site_id = 2",
    "UPDATE concept_ancestor SET min_levels_of_separation = 1",
]
# Adds the rest of what `omop-pu sql` takes every CDM to have.
AS_LISTED = [
    *_SITES_AND_LEVELS,
    "ALTER TABLE person ADD COLUMN birth_datetime TIMESTAMP",
    "ALTER TABLE person ADD COLUMN month_of_birth INT",
    "ALTER TABLE person ADD COLUMN day_of_birth INT",
    "CREATE TABLE death (person_id BIGINT, death_date DATE, death_datetime TIMESTAMP)",
    "ALTER TABLE concept ADD COLUMN invalid_reason VARCHAR(1)",
    *(
        f"ALTER TABLE {table} ADD COLUMN {column}"
        for table, columns in {
            "condition_occurrence": "condition_end_date DATE, condition_end_datetime TIMESTAMP, "
            "condition_status_concept_id INT, condition_status_source_value TEXT",
            "observation": "value_as_string TEXT, value_source_value TEXT, "
            "qualifier_concept_id INT, qualifier_source_value TEXT",
            "measurement": "value_source_value TEXT, operator_concept_id INT",
        }.items()
        for column in columns.split(", ")
    ),
    "ALTER TABLE concept_relationship ADD COLUMN invalid_reason VARCHAR(1)",
    *(f"ALTER TABLE {t} ADD COLUMN {day}time TIMESTAMP" for t, (_, day) in EVENT_TABLES.items()),
    "CREATE TABLE device_exposure (person_id BIGINT, device_exposure_start_date DATE, "
    "device_exposure_start_datetime TIMESTAMP, device_concept_id INT, "
    "device_source_concept_id INT, device_source_value VARCHAR(50))",
    "CREATE TABLE specimen (person_id BIGINT, specimen_date DATE, specimen_datetime TIMESTAMP, "
    "specimen_concept_id INT)",
]
WITH_RESULTS = [
    f"ALTER TABLE {table} ADD COLUMN {column}"
    for table in ("measurement", "observation")
    for column in ("value_as_concept_id INT", "unit_concept_id INT", "unit_source_value TEXT")
]
START, END = date(2018, 1, 1), date(2019, 12, 31)
DAY = date(2018, 6, 1)

# Local ids, apart from PTSD's own.
PTSD, F43_10, ICD9_309_81 = 436676, 45600746, 44836990
(
    CHRONIC_PTSD, ANXIETY, SIBLING, COUGH, UNLISTED, F41_1, ICD9_V62, ICD10_V62, TWO_WAY_CODE,
    TABLET, COMBINATION, FIRST_INGREDIENT, SECOND_INGREDIENT, SCORE, OUTPATIENT,
) = range(2_000_000_001, 2_000_000_016)  # fmt: skip
VOCABULARY = {
    "concept": [
        (0, "No matching concept", "None", "Undefined", "No matching concept"),
        (PTSD, "PTSD", "SNOMED", "Disorder", "47505003"),
        (CHRONIC_PTSD, "Chronic PTSD", "Local", "Disorder", "1"),
        (ANXIETY, "Same name", "Local", "Disorder", "2"),
        (COUGH, "Same name", "Local", "Disorder", "3"),
        (F43_10, "F43.10", "ICD10CM", "Code", "F43.10"),
        (F41_1, "F41.1", "ICD10CM", "Code", "F41.1"),
        (ICD9_309_81, "309.81", "ICD9CM", "Code", "309.81"),
        (ICD9_V62, "V62.0", "ICD9CM", "Code", "V62.0"),
        (ICD10_V62, "V62.0", "ICD10CM", "Code", "V62.0"),
        (TWO_WAY_CODE, "Maps twice", "Local", "Code", "X1"),
        (TABLET, "Tablet", "Local", "Clinical Drug", "4"),
        (FIRST_INGREDIENT, "First", "Local", "Ingredient", "5"),
        (SECOND_INGREDIENT, "Second", "Local", "Ingredient", "6"),
    ],
    "concept_ancestor": [
        (PTSD, CHRONIC_PTSD),
        (ANXIETY, PTSD),
        (TABLET, TABLET),
        (FIRST_INGREDIENT, TABLET),
        (FIRST_INGREDIENT, COMBINATION),
        (SECOND_INGREDIENT, COMBINATION),
    ],
    "concept_relationship": [
        (F43_10, PTSD, "Maps to"),
        (ICD9_309_81, PTSD, "Maps to"),
        (F43_10, ANXIETY, "Is a"),
        (F41_1, ANXIETY, "Maps to"),
    ],
}


def event(person, concept=0, day=DAY, source=0, code=None, value=None, low=None, high=None):
    return (person, day, concept, source, code, value, low, high)


def cdm(persons=4, **tables):
    """Persons observed throughout, with the vocabulary. A table given as None is left out."""
    ids = range(1, persons + 1)
    everything = {
        **{table: [] for table in COLUMNS},
        "person": [(id_, 1980, 8507, 0, 0) for id_ in ids],
        "observation_period": [(id_, date(2010, 1, 1), date(2025, 1, 1)) for id_ in ids],
        "condition_occurrence": [event(1, PTSD, source=F43_10, code="F43.10")],
        **VOCABULARY,
        **tables,
    }
    return {table: rows for table, rows in everything.items() if rows is not None}


def study(population=(), features=(), period=(START, END), **condition):
    return parse_study(
        {
            "period": dict(zip(("start", "end"), period, strict=True)),
            "population": dict(population),
            "features": dict(features),
            "condition": condition or {"preset": "ptsd"},
        }
    )


def as_epoch(day):
    return (day - date(1970, 1, 1)).days * 86400.0


def write_sqlite(tables, folder, store_date=date.isoformat):
    path = folder / f"{uuid.uuid4().hex}.sqlite"
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("PRAGMA synchronous = OFF")
        for table, rows in tables.items():
            connection.execute(f"CREATE TABLE {table} ({COLUMNS[table]})")
            marks = ", ".join("?" * len(COLUMNS[table].split(", ")))
            stored = [[store_date(v) if isinstance(v, date) else v for v in row] for row in rows]
            connection.executemany(f"INSERT INTO {table} VALUES ({marks})", stored)
    return path


def write_postgres(tables, url):
    """Replaces whatever the public schema held."""
    with closing(psycopg2.connect(url)) as connection, connection:
        cursor = connection.cursor()
        cursor.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        for table, rows in tables.items():
            cursor.execute(f"CREATE TABLE {table} ({COLUMNS[table]})")
            execute_values(cursor, f"INSERT INTO {table} VALUES %s", rows, page_size=10_000)
    return url


def extract(db, asked=None, **schemas):
    asked = asked or study()
    with open_cdm(db, **schemas) as database:
        cohort = extract_cohort(database, asked)
        return cohort, extract_features(database, asked, cohort)


def cells(cohort, features):
    """{(person id, feature id): value}"""
    matrix = features.matrix.tocoo()
    return {
        (int(cohort.person_ids[row]), features.columns[column].id): float(value)
        for row, column, value in zip(matrix.row, matrix.col, matrix.data, strict=True)
    }
