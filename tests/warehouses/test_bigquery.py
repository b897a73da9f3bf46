"""BigQuery's statements, checked for syntax, names and types by its own analyser, ZetaSQL."""

from dataclasses import replace

import pytest

from omop_pu import check_cdm, search_codes
from omop_pu.cdm import draw_sample, extract_cohort, list_queries, open_cdm
from omop_pu.cdm.db.database import Database
from omop_pu.cdm.db.engines import ENGINES
from omop_pu.cdm.db.templates import render
from omop_pu.cdm.histories import history_tables, read_histories
from omop_pu.study.file import parse_study
from synthetic_cdm.schema import cdm_tables
from tests.cdm.formats import both_passes
from tests.support import small_cdm as c
from tests.support.features import extract_features

pytestmark = pytest.mark.server
BIGQUERY = ENGINES["bigquery"]
STUDY = {
    "period": {"start": c.START, "end": c.END},
    "condition": {"preset": "ptsd", "lookback_days": 30},
}
TYPES = {"INTEGER": "INT64", "BIGINT": "INT64", "FLOAT": "DOUBLE", "DATE": "DATE"}


@pytest.fixture(scope="module")
def analyse():
    from zetasql.api import Analyzer, CatalogBuilder, TableBuilder
    from zetasql.types import (
        AnalyzerOptions,
        LanguageOptions,
        ProductMode,
        TypeKind,
        ZetaSQLBuiltinFunctionOptions,
    )

    language = LanguageOptions.maximum_features()
    language.product_mode = ProductMode.PRODUCT_EXTERNAL
    catalog = CatalogBuilder("cdm")
    for name, table in cdm_tables(None, None).items():
        # Sites differ in this type, so the tables do too.
        types = TYPES | {"DATETIME": "TIMESTAMP" if name.endswith("occurrence") else "DATETIME"}
        built = TableBuilder(name)
        for column in table.columns:
            kind = types.get(str(column.type), "STRING")
            built.add_column(column.name, getattr(TypeKind, f"TYPE_{kind}"))
        catalog.add_table(built.build())
    catalog.with_builtin_functions(ZetaSQLBuiltinFunctionOptions(language_options=language))
    return Analyzer(AnalyzerOptions(language_options=language), catalog.build()).analyze_statement


@pytest.fixture(scope="module")
def statements_of_a_run(simulated):
    """Whatever a check, a search and a sampled study ask of SQLite, as written for BigQuery."""
    written = {}

    def both(template, engine, tables, parts, values):
        if template != "date_storage":
            typed = {name: replace(table, date_readers={}) for name, table in tables.items()}
            written[render(template, BIGQUERY, typed, parts, values)] = template
        return render(template, engine, tables, parts, values)

    study = parse_study(STUDY)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(f"{Database.__module__}.render", both)
        check_cdm(simulated, study)
        search_codes("stress", simulated)
        both_passes(simulated, study)
        with open_cdm(simulated) as database:
            draw_sample(database, study, 1_000, seed=0)
            extract_features(database, study, extract_cohort(database, study))
        shown = parse_study(STUDY | {"review": {"show_source_value": True}})
        with open_cdm(simulated, tables=history_tables(shown)) as database:
            list(read_histories(database, shown, dict.fromkeys([1, 2], shown.period.end)))
    return written


def test_the_statements_of_a_run(analyse, statements_of_a_run):
    assert {"persons", "result_records", "undated_records", "profile_notes"} <= {
        *statements_of_a_run.values()
    }
    for statement in statements_of_a_run:
        assert analyse(statement).output_column_list


def test_the_listed_statements(analyse):
    cohort = {"cohort_table": {"table": "cohort", "id": 1}}
    reference = {"concept_ids": [c.SCORE], "at_least": 3}
    study = parse_study(STUDY | {"population": cohort, "reference": reference})
    for query in list_queries(study, BIGQUERY, None, None):
        assert analyse(query.sql).output_column_list


def test_the_analyser_refuses_a_wrong_type(analyse):
    with pytest.raises(Exception, match="No matching signature"):
        analyse("SELECT person_id FROM person WHERE year_of_birth > birth_datetime")
