"""The census of a large CDM gives the counts that reading everybody gives."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from omop_pu import InputError, check_cdm, count_study
from omop_pu.cdm import extract_cohort, open_cdm
from omop_pu.cdm.census import slices
from omop_pu.cdm.census.cells import divides_by_site
from omop_pu.cdm.census.census import (
    Request,
    census_of,
    counted_cohort,
    limited_to_sample,
    take_census,
)
from omop_pu.cdm.cohort.findings import read_findings
from omop_pu.cdm.cohort.observation import DAYS
from omop_pu.cdm.cohort.population import study_days
from omop_pu.cdm.db.scopes import IdList
from omop_pu.cdm.features.care_sites import main_care_sites
from omop_pu.cdm.features.records import Records
from omop_pu.study.window import window_values
from synthetic_cdm import simulate, write_cdm
from synthetic_cdm.exposure import CONCEPT_ID
from tests.cdm.definitions import execute
from tests.cdm.formats import write_duckdb
from tests.large.studies import everyone, sampled
from tests.support import small_cdm as c

ARMS = {"cohort_table": {"table": "cohort", "id": [1, 2]}}
FOLLOW_UP = {"start": 1, "end": 365, "washout_days": 180}
LATE_2018 = {"start": "2018-07-01", "end": "2018-12-31"}
BY_SITE = {"strata": {"by": [["care_site"]]}}
STUDIES = {
    "rules": {
        "population": {"min_age": 30, "sex": "female", "min_observed_days": 400},
        "condition": {"preset": "ptsd", "min_code_days": 2},
    },
    "group": {"strata": {"groups": {"coded": {"preset": "depression"}}, "by": [["coded", "sex"]]}},
    "cohort as condition": {
        "condition": {"cohort_table": {"table": "cohort", "id": 1}, "preset": "ptsd"}
    },
    "arms": {"period": LATE_2018, "population": ARMS, "follow_up": FOLLOW_UP},
    "follow-up": {"period": LATE_2018, "population": {"max_age": 70}, "follow_up": FOLLOW_UP},
    "sites": BY_SITE,
    "sites of arms": {"period": LATE_2018, "population": ARMS, "follow_up": FOLLOW_UP, **BY_SITE},
    "sites with follow-up": {"period": LATE_2018, "follow_up": FOLLOW_UP, **BY_SITE},
}


@pytest.fixture(scope="module")
def simulated():
    return simulate(5_000, "new_users", seed=4, concepts=200)


@pytest.fixture(scope="module")
def db(simulated, tmp_path_factory):
    path = tmp_path_factory.mktemp("census") / "cdm.duckdb"
    write_cdm(simulated, f"duckdb:///{path}")
    execute(path, "UPDATE visit_occurrence SET care_site_id = visit_occurrence_id % 3")
    return path


def described(database, study, census=None):
    """Gives the cohort, and the persons of each kind that a study tells apart."""
    with limited_to_sample(database, census):
        cohort = counted_cohort(database, study, census)
        findings = read_findings(database, study)
        sites = 0
        if divides_by_site(study):
            records = Records(database, window_values(study))
            sites = main_care_sites(database, records, study_days(database, study).baseline())
    kinds = {
        "is_coded": cohort.coded,
        "age": np.digitize(cohort.age, study.strata.age_groups),
        "sex": cohort.gender_concept_ids,
        "race": cohort.race_concept_ids,
        "ethnicity": cohort.ethnicity_concept_ids,
        "care_site": sites,
        "arm": 0 if cohort.cohort_ids is None else cohort.cohort_ids,
        **(findings.groups if findings else {}),
    }
    persons = pd.DataFrame(kinds).assign(weight=cohort.weights).groupby(list(kinds))["weight"].sum()
    return cohort, persons.round(6).to_dict()


@pytest.mark.parametrize(
    "name", [x if x == "group" else pytest.param(x, marks=pytest.mark.slow) for x in STUDIES]
)
def test_every_count_is_that_of_reading_everybody(db, name):
    study = sampled(**STUDIES[name])
    study = study.model_copy(
        update={"analysis": study.analysis.model_copy(update={"sample_size": 300})}
    )
    with open_cdm(db) as database:
        whole, expected = described(database, study)
        sample, persons = described(database, study, census_of(database, Request(study, 1)))
    assert len(sample.person_ids) < len(whole.person_ids)
    assert persons == expected
    assert sample.attrition == whole.attrition
    assert replace(sample.codes, has_records_in_window=False, has_records_elsewhere=False) == (
        whole.codes
    )
    assert set(sample.notices) == set(whole.notices)


@pytest.mark.slow
def test_the_sample_depends_on_the_seed_and_not_on_slices_or_other_studies(db, monkeypatch):
    requests = [
        Request(sampled(), 1),
        Request(sampled(**STUDIES["group"]), 1),
        Request(sampled(), 2),
    ]
    with open_cdm(db) as database:
        together, _, other_seed = take_census(database, requests)
        monkeypatch.setattr(slices, "PERSONS_AT_ONCE", 10_000)
        alone = census_of(database, requests[0])
    assert np.array_equal(together.person_ids, alone.person_ids)
    assert np.array_equal(together.sampling, alone.sampling)
    assert np.isin(other_seed.person_ids, alone.person_ids).mean() < 0.5
    assert other_seed.digest == alone.digest == together.digest


@pytest.mark.parametrize(
    "name", ["rules", pytest.param("sites with follow-up", marks=pytest.mark.slow)]
)
def test_the_unmarked_persons_stay_in_the_database(db, monkeypatch, name):
    sent = defaultdict(set)
    with open_cdm(db) as database:
        stream = database.stream

        def noting(template, values, row_type, receive, **options):
            def note(rows):
                if "person_id" in row_type.names:
                    sent[template].update(rows["person_id"].tolist())
                receive(rows)

            stream(template, values, row_type, note, **options)

        monkeypatch.setattr(database, "stream", noting)
        census_of(database, Request(sampled(**STUDIES[name]), 1))
    # These two send samples, which in so small a CDM hold most persons.
    del sent["known_persons"], sent["candidates"]
    assert {"persons", "period_days"} <= sent.keys()
    assert len(set().union(*sent.values())) < 1_000


def test_a_small_population_of_a_large_cdm_is_read_whole(db):
    old = {"population": {"min_age": 75}}
    counts = count_study(sampled(**old), db)
    assert counts.sample is None
    assert counts.model_dump() == count_study(everyone(**old), db).model_dump()


@pytest.mark.slow
def test_count_and_check_give_the_whole_populations_figures(db):
    signals = {
        "signals": {"exposed": {"concept_ids": [CONCEPT_ID]}, "low": {"preset": "depression"}}
    }
    counts, expected = (count_study(each(**signals), db) for each in (sampled, everyone))
    assert counts.population == expected.population
    assert counts.sample.persons < counts.population.persons / 2
    assert counts.signals["low"].persons == pytest.approx(expected.signals["low"].persons, rel=0.2)
    checked = check_cdm(db, sampled())
    others = [each for each in checked.findings if each.code != "sample"]
    assert checked.model_copy(update={"findings": others}) == check_cdm(db, everyone())


@pytest.mark.parametrize(
    "sections",
    [
        {"population": {"min_age": 140}},
        {"condition": {"icd10cm": ["Q99.9"]}},
        {"period": {"start": "2018-01-01", "end": "2018-01-01"}, "population": {"max_age": 0}},
    ],
)
def test_a_study_without_persons_or_codes_is_refused_in_the_same_words(db, sections):
    messages = []
    for study in (sampled(**sections), everyone(**sections)):
        with pytest.raises(InputError) as raised:
            count_study(study, db)
        messages.append(str(raised.value))
    assert messages[0] == messages[1]


def test_equal_rows_of_a_person_count_once_and_differing_ones_are_refused(tmp_path):
    tables = c.cdm(persons=40, condition_occurrence=[c.event(1, c.PTSD, c.DAY)])
    study = c.study().replace(analysis={"sample_above": 0})
    last = tables["person"][-1]
    tables["person"] = [*tables["person"], last]
    assert count_study(study, c.write_sqlite(tables, tmp_path)).population.persons == 40
    tables["person"][-1] = (last[0], 1950, *last[2:])
    with pytest.raises(InputError, match="differing rows"):
        count_study(study, write_duckdb(tables, tmp_path))


def test_a_list_that_one_query_cannot_hold_is_sent_in_parts(db):
    ids = np.arange(1, 5_000, 3)
    with open_cdm(db) as database:
        database.engine = replace(database.engine, longest_list=2_000)
        with database.limited_to(IdList(ids)):
            sent = database.integers("period_days", DAYS, ("person_id", "first", "last"))
            cohort = extract_cohort(database, everyone())
        kept = [sql for template, sql in database.statements if template == "period_days"]
    assert np.array_equal(np.unique(sent["person_id"]), ids)
    assert np.isin(cohort.person_ids, ids).all()
    assert len(kept) > 4
    assert not any("4996" in sql for sql in kept)


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
@pytest.mark.slow
def test_other_engines_draw_the_same_sample(simulated, db, engine, request, tmp_path):
    url = f"sqlite:///{tmp_path / 'cdm.sqlite'}"
    if engine == "postgresql":
        server = request.getfixturevalue("postgres")
        url = server.url(server.create_database())
    write_cdm(simulated, url)
    found = []
    for each in (url, db):
        with open_cdm(each) as database:
            study = sampled(**STUDIES["group"])
            census = census_of(database, Request(study, 1))
            found.append((census.person_ids.tolist(), described(database, study, census)[1]))
    assert found[0] == found[1]
