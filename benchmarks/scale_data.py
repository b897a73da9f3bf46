"""The scale benchmark's databases and matrices, each built once and kept in the cache."""

import pickle
import tempfile
from contextlib import closing
from pathlib import Path

import duckdb
import pandas as pd
import psycopg2
import sqlalchemy as sa
from psycopg2 import sql

from benchmarks.jobs import CACHE
from benchmarks.populations import STUDY, Population
from benchmarks.scale_server import server_url
from omop_pu.cdm import extract_cohort, extract_features, open_cdm
from omop_pu.cdm.db.quality import EVENT_TABLES
from omop_pu.core.files import write_atomically
from synthetic_cdm import simulate
from synthetic_cdm.schema import cdm_tables

SCENARIO, SEED, CONCEPTS = "random", 100, 5000
FOLDER = CACHE / "scale"


def duckdb_file(persons: int) -> Path:
    path = FOLDER / f"cdm-{persons}.duckdb"
    if path.exists():
        return path
    FOLDER.mkdir(parents=True, exist_ok=True)
    cdm = simulate(persons, SCENARIO, SEED, concepts=CONCEPTS)
    write_atomically(_truth_file(persons), pickle.dumps(cdm.truth.set_index("person_id")))
    with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
        with duckdb.connect(Path(scratch, path.name)) as connection:
            for name, (creation, columns) in _tables().items():
                connection.execute(creation)
                if (frame := cdm.tables.pop(name, None)) is not None:
                    cells = [
                        duckdb.ColumnExpression(each)
                        if each in frame
                        else duckdb.ConstantExpression(None).alias(each)
                        for each in columns
                    ]
                    connection.from_df(frame).select(*cells).insert_into(name)
        Path(scratch, path.name).replace(path)
    return path


def postgresql_database(persons: int) -> str:
    """The URL of a copy of the DuckDB file, on the running server."""
    name = f"cdm_{persons}"
    with closing(psycopg2.connect(server_url("postgres"))) as connection:
        connection.autocommit = True
        cursor = connection.cursor()
        cursor.execute("SELECT 1 FROM pg_database WHERE datname = %s", [name])
        if not cursor.fetchall():
            cursor.execute("DROP DATABASE IF EXISTS loading")
            cursor.execute("CREATE DATABASE loading")
            _copy_tables(duckdb_file(persons), server_url("loading"))
            cursor.execute(
                sql.SQL("ALTER DATABASE loading RENAME TO {}").format(sql.Identifier(name))
            )
    return server_url(name)


def _copy_tables(source: Path, url: str) -> None:
    with (
        duckdb.connect(source, read_only=True) as tables,
        closing(psycopg2.connect(url)) as connection,
        tempfile.TemporaryDirectory(dir=FOLDER) as scratch,
    ):
        cursor, rows = connection.cursor(), Path(scratch, "rows.csv")
        # Frozen, as a vacuum leaves a CDM: otherwise the first study would rewrite every page.
        copy = sql.SQL("COPY {} FROM STDIN WITH (FORMAT csv, FREEZE)")
        for name, (creation, _) in _tables().items():
            cursor.execute(creation)
            tables.table(name).write_csv(str(rows), header=False)
            with rows.open("rb") as file:
                cursor.copy_expert(copy.format(sql.Identifier(name)), file, size=2**20)
        cursor.execute("ANALYZE")
        connection.commit()


def _tables() -> dict[str, tuple[str, list[str]]]:
    """Each table's CREATE statement and columns: all those of CDM 5.4, with no key or index."""
    tables = {}
    for name, table in cdm_tables(None, None).items():
        columns = [
            # A bare FLOAT has 32 bits in DuckDB and 64 in PostgreSQL.
            sa.Column(each.name, sa.Double() if isinstance(each.type, sa.Float) else each.type)
            for each in table.columns
        ]
        creation = sa.schema.CreateTable(sa.Table(name, sa.MetaData(), *columns))
        dialect = sa.make_url("postgresql+psycopg2://").get_dialect()()
        tables[name] = str(creation.compile(dialect=dialect)), table.columns.keys()
    return tables


def count_records(persons: int) -> int:
    with duckdb.connect(duckdb_file(persons), read_only=True) as connection:
        return sum(len(connection.table(name)) for name in EVENT_TABLES)


def truth(persons: int) -> pd.DataFrame:
    duckdb_file(persons)
    return pickle.loads(_truth_file(persons).read_bytes())


def _truth_file(persons: int) -> Path:
    return FOLDER / f"truth-{persons}.pickle"


def population(persons: int) -> Population:
    """The default PTSD study's cohort and features, with the truth of the same persons."""
    path = FOLDER / f"population-{persons}.pickle"
    if not path.exists():
        with open_cdm(duckdb_file(persons)) as database:
            cohort = extract_cohort(database, STUDY)
            features = extract_features(database, STUDY, cohort)
        known = truth(persons).loc[cohort.person_ids]
        write_atomically(path, pickle.dumps((cohort, features, known)))
    return pickle.loads(path.read_bytes())
