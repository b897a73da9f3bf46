"""A study's SQL as a script for a database administrator."""

from pathlib import Path

from omop_pu import cdm
from omop_pu.study.file import as_study
from omop_pu.study.model import Study

# Nothing that the user wrote goes into a comment, where a line break would make it SQL.
PREFACE = """\
-- The queries of an omop-pu study, for {engine}. Each is a SELECT that runs on its own.
--
-- They give the rows that a run reads, but a run's text differs in these ways:
-- * Where a query below takes concept ids from another (IN (SELECT ... FROM descendants), and
--   the like), a run asks that one first and writes the ids in as a list of numbers.
-- * A run first reads the catalogue and checks each table for rows and for the storage of its
--   ids and dates. It leaves out missing tables and columns, and uses the database's own spelling.
-- * A run seeks the condition once in each event table, and then reads only those that hold it.
--   It also tells apart units that are recorded only as text.
-- A run keeps its exact text in its private folder."""


def study_sql(
    study: Study | str | Path,
    dialect: str,
    *,
    cdm_schema: str | None = None,
    vocab_schema: str | None = None,
) -> str:
    """Render the queries that a study would run, without connecting to anything.

    Parameters
    ----------
    study : Study, str or Path
        The study, or the path of its file.
    dialect : str
        The SQL dialect, such as "postgresql", "tsql" or "snowflake".
    cdm_schema, vocab_schema : str, optional
        The schemas of the clinical tables and of the vocabulary. The second defaults to the
        first.

    Returns
    -------
    str
        The statements, each under a comment that gives its purpose.

    Raises
    ------
    InputError
        If the study is invalid or the dialect unknown.
    """
    study = as_study(study)
    engine = cdm.engine_named(dialect)
    queries = cdm.list_queries(study, engine, cdm_schema, vocab_schema)
    statements = [f"-- {each.template}: {each.purpose}\n{each.sql};" for each in queries]
    return "\n\n".join([PREFACE.format(engine=engine.name), *statements]) + "\n"
