"""The statements that ZetaSQL executes and ScriptDom parses leave out no query of a warehouse."""

import pytest

from omop_pu.core.files import sql_files

pytestmark = pytest.mark.server
# Their names begin so. ATLAS definitions run on PostgreSQL and DuckDB alone.
OF_OTHER_ENGINES = ("circe_", "duckdb_", "postgresql_", "spark_", "date_storage", "off_midnight")
ON_THE_RUNS_OWN_COPY = {
    *("concept_sources", "label_dates", "label_days", "observed_labels"),
    *("related_records", "siblings"),
}
# The first gives no rows, and the second is asked only of ids that are stored as floats.
NOT_ASKED_HERE = {"no_rows", "rounded_ids"}
# A query holds these under other names.
RENAMED = {
    "self_test_periods": "2020-01-27",
    "followed_persons": "AS indexed_persons",
    "persons_at_sites": "JOIN most_visited_sites",
    "washout_visits": "FROM site_visits AS v",
    "label_free": "label_free_1 AS (",
    "label_free_records": "h.source_value =",
    "label_free_eras": "FROM label_rows AS h",
    "label_free_drug_eras": "FROM label_ingredients AS h",
}


def test_every_template_is_among_the_statements(statements):
    text = "\n".join(each.sql["sqlite"] for each in statements)
    sent = {each.template for each in statements}
    missing = {
        name
        for name in sql_files().keys() - sent
        if RENAMED.get(name, f"{name} AS (") not in text and not name.startswith(OF_OTHER_ENGINES)
    }
    assert missing == ON_THE_RUNS_OWN_COPY | NOT_ASKED_HERE
