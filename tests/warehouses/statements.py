"""Collects what the commands ask of SQLite, each statement also as written for other engines."""

from copy import copy
from dataclasses import dataclass, replace

import pytest

from omop_pu import check_cdm, count_study, search_codes
from omop_pu.cdm import draw_sample, extract_cohort, list_queries, open_cdm
from omop_pu.cdm.census.census import Request, census_of, counted_cohort, limited_to_sample
from omop_pu.cdm.db import database as database_module
from omop_pu.cdm.db.database import Database
from omop_pu.cdm.db.engines import ENGINES
from omop_pu.cdm.db.templates import render
from omop_pu.cdm.histories import history_tables, read_histories
from omop_pu.study.file import parse_study
from tests.cdm.definitions import item, saved
from tests.support import small_cdm as c
from tests.support.features import extract_features
from tests.warehouses.awkward_cdm import PERSONS

DIALECTS = ("sqlite", "bigquery", "tsql")
PLAIN = {
    "period": {"start": c.START, "end": c.END},
    "condition": {"preset": "ptsd", "lookback_days": 30},
    "population": {"min_age": 0},
    "reference": {"concept_ids": [c.SCORE], "loinc": ["4548-4"], "at_least": 33},
    "signals": {"noted": {"note_terms": ["post-traumatic", "état"]}, "mined": {"note_nlp": True}},
    "review": {"show_source_value": True},
}
FOLLOWED = {
    "period": PLAIN["period"],
    "condition": {"concept_ids": [c.PTSD, *range(1, 1_100)], "icd10cm": ["F43.1*"]},
    "population": {"cohort_table": {"table": "cohort", "id": 1}, "sex": "female"},
    "follow_up": {"start": 1, "end": 365, "washout_days": 180},
}
OWN_QUERY = """
SELECT o.person_id, 0 AS concept_id, COUNT(*) AS amount
FROM cdm.condition_occurrence AS o LEFT JOIN cdm.drug_era AS e ON e.person_id = o.person_id
WHERE o.condition_start_date <= :period_end AND o.condition_source_value <> 'Ф43.1'
GROUP BY o.person_id
"""
LARGE = {"analysis": {"sample_above": 0, "sample_size": 1_000}}
BY_SITE = {"strata": {"by": [["care_site"], ["year"]]}}
WITHOUT_COHORT = {
    "period": PLAIN["period"],
    "condition": {"preset": "ptsd"},
    "follow_up": {"start": 30, "washout_days": 400},
}


@dataclass(frozen=True)
class Statement:
    template: str
    sql: dict[str, str]
    """By dialect."""


def statements_of_the_commands(path):
    """Give each distinct statement of a check, a search, counts, features and profiles."""
    found = {}
    queries = Database._queries

    def noted(database, template, *rest):
        # Only SQLite is asked how it stores its dates.
        if template != "date_storage":
            texts = [queries(_speaking(database, x), template, *rest) for x in DIALECTS]
            for pairs in zip(*texts, strict=True):
                sql = {x: sent for x, (_, sent) in zip(DIALECTS, pairs, strict=True)}
                found[sql["sqlite"]] = Statement(template, sql)
        return queries(database, template, *rest)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Database, "_queries", noted)
        patch.setattr(database_module, "render", _render_for_typed_dates)
        _run_commands(path)
    return list(found.values())


def listed_statements(folder):
    """Give the statements that `omop-pu sql` prints for some studies."""
    query = folder / "own.sql"
    query.write_text(OWN_QUERY, encoding="utf-8")
    concept_set = saved(folder, {"items": [item(c.PTSD, descendants=True, mapped=True)]})
    further = {
        "condition": {"concept_set": concept_set, "icd10cm": ["F43.1*"]},
        "features": {"sql": {"own": query}},
    }
    found = {}
    for study in map(parse_study, (FOLLOWED, PLAIN | further)):
        listings = [list_queries(study, ENGINES[x], None, None) for x in DIALECTS]
        for queries in zip(*listings, strict=True):
            sql = {x: query.sql for x, query in zip(DIALECTS, queries, strict=True)}
            found[sql["sqlite"]] = Statement(queries[0].template, sql)
    return list(found.values())


def sampled_features(db, study, **schemas):
    """Take the path of a large CDM, and give the sample's cohort and features."""
    with open_cdm(db, **schemas) as database:
        census = census_of(database, Request(study, seed=1))
        with limited_to_sample(database, census):
            cohort = counted_cohort(database, study, census)
            return cohort, extract_features(database, study, cohort)


def _run_commands(path):
    plain = parse_study(PLAIN)
    assert check_cdm(path, plain).population
    search_codes("ptsd", path)
    search_codes("F43.1", path)
    for keys in (PLAIN, FOLLOWED):
        count_study(parse_study(keys), path)
        count_study(parse_study(keys | LARGE), path)
    for keys in (PLAIN, WITHOUT_COHORT):
        count_study(parse_study(keys | BY_SITE | LARGE), path)
    c.extract(path, plain)
    sampled_features(path, parse_study(PLAIN | LARGE))
    with open_cdm(path) as database:
        draw_sample(database, plain, 12, seed=0)
        extract_cohort(database, plain)
    with open_cdm(path, tables=history_tables(plain)) as database:
        list(read_histories(database, plain, dict.fromkeys(PERSONS, c.END)))


def _speaking(database, dialect):
    twin = copy(database)
    twin.engine = ENGINES[dialect]
    return twin


def _render_for_typed_dates(template, engine, tables, parts, values):
    if engine.typed_dates:
        tables = {name: replace(table, date_readers={}) for name, table in tables.items()}
    return render(template, engine, tables, parts, values)
