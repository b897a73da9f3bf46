"""The census's SQL places and excludes each person as the rules in Python do."""

from datetime import date, timedelta
from random import Random

import numpy as np
import pandas as pd
import pytest

from omop_pu.cdm import open_cdm
from omop_pu.cdm.census import cells
from omop_pu.cdm.census.cells import CellSample, count_cells, counted_rules, sampled_persons
from omop_pu.cdm.cohort.population import selection_of, study_days
from omop_pu.cdm.db.scopes import IdRange
from omop_pu.cdm.features.care_sites import main_care_sites
from omop_pu.cdm.features.records import Records
from omop_pu.core.days import years_of
from omop_pu.core.draws import sample_draws
from omop_pu.study.window import window_values
from tests.cdm.formats import small_frames, write_frames
from tests.large.studies import sampled
from tests.support import small_cdm as c

PERSONS = 1_500
AGES = [0, 18, 19, 20, 21]
EVERYBODY = CellSample.of(np.array([0]), np.array([1.0]), seed=0)
FOLLOW_UPS = [
    {"start": 30, "end": 60, "washout_days": 60},
    None,
    {"start": 0, "washout_days": 0},
    {"start": 30, "washout_days": "all"},
    {"start": 120, "end": 365, "washout_days": 30},
]


def near(random):
    """Give a day so few of which exist that periods, visits and limits often meet."""
    return date(2020, 1, 1) + timedelta(30 * random.randint(-5, 6) + random.randint(-1, 1))


def frames_of(random):
    ids = range(1, PERSONS + 1)
    periods = [(id_, *sorted([near(random), near(random)])) for id_ in [*ids, *ids, *ids[::3]]]
    periods += [(id_, near(random), date.max) for id_ in ids[::50]]
    visitors = random.choices(ids, k=6 * PERSONS)
    tables = c.cdm(
        person=[(id_, None, random.choice([8507, 8532]), id_ % 2, None) for id_ in ids],
        observation_period=periods,
        visit_occurrence=[c.event(id_, c.OUTPATIENT, near(random)) for id_ in visitors],
    )
    frames = small_frames(tables)
    births = [near(random) for _ in ids]
    frames["person"] = frames["person"].assign(
        year_of_birth=random.choices([1999, 2000, 2001, 2002, 2020], k=PERSONS),
        month_of_birth=[day.month for day in births],
        day_of_birth=[day.day for day in births],
        care_site_id=pd.array(random.choices([None, 0, 7], [8, 1, 1], k=PERSONS)),
    )
    sites = random.choices([None, 0, -1, 2, 2**40], k=len(visitors))
    frames["visit_occurrence"]["care_site_id"] = pd.array(sites, dtype="Int64")
    dead = ids[::10]
    frames["death"] = pd.DataFrame({"person_id": dead, "death_date": [near(random) for _ in dead]})
    return frames


def study_of(random, follow_up):
    population = {
        "min_age": random.choice([0, 18, 19]),
        "prior_observation_days": random.choice([0, 30, 90]),
    }
    return sampled(
        period={"start": "2019-11-02", "end": random.choice(["2019-12-31", "2020-03-01"])},
        population=population | random.choice([{}, {"max_age": 20}, {"sex": "female"}]),
        condition={"preset": "ptsd", "lookback_days": 0 if follow_up else 30},
        strata={"by": [["care_site"], ["year"]], "age_groups": AGES},
        **({"follow_up": follow_up} if follow_up else {}),
    )


def assert_same_persons(database, study):
    selection = selection_of(database, study)
    persons = selection.persons
    records = Records(database, window_values(study))
    sites = main_care_sites(database, records, study_days(database, study).baseline())
    ages = np.array(AGES)[np.digitize(persons["age"], AGES) - 1]
    found = sampled_persons(database, study, IdRange(), EVERYBODY).sort_values("person_id")
    assert found["person_id"].tolist() == persons["person_id"].tolist()
    assert found["age"].tolist() == ages.tolist()
    assert found["care_site"].tolist() == sites.tolist()
    if study.follow_up:
        assert found["first_year"].tolist() == years_of(persons["risk_start"]).tolist()
        assert found["last_year"].tolist() == years_of(persons["risk_end"]).tolist()

    by_rule = count_cells(database, study).groupby("excluded_by")["persons"].sum()
    counted = [(rule, by_rule.get(n, 0)) for n, rule in enumerate(counted_rules(study), start=1)]
    assert counted == list(selection.exclusions[: len(counted)])
    return sites


@pytest.mark.parametrize(
    ("kind", "seed"),
    [
        ("sqlite", 0),
        *(pytest.param("duckdb", seed, marks=pytest.mark.slow) for seed in range(1, 4)),
        pytest.param("postgresql", 4, marks=pytest.mark.server),
    ],
)
def test_the_database_agrees_with_python_on_every_person(kind, seed, tmp_path, request):
    random = Random(seed)
    with open_cdm(write_frames(frames_of(random), kind, tmp_path, request)) as database:
        for follow_up in FOLLOW_UPS if seed else FOLLOW_UPS[:1]:
            sites = assert_same_persons(database, study_of(random, follow_up))
            assert len(set(sites)) == 5


@pytest.mark.slow
@pytest.mark.parametrize("missing", ["visits", "their sites", "the persons' sites"])
def test_a_cdm_may_lack_either_source_of_sites(missing, tmp_path, request):
    random = Random(5)
    frames = frames_of(random)
    if missing == "visits":
        del frames["visit_occurrence"]
    else:
        del frames["visit_occurrence" if missing == "their sites" else "person"]["care_site_id"]
    with open_cdm(write_frames(frames, "duckdb", tmp_path, request)) as database:
        assert assert_same_persons(database, study_of(random, None)).any()


@pytest.mark.parametrize("most_listed", [cells.MOST_CELLS_LISTED, 1])
def test_each_cell_sends_its_share_and_little_more(most_listed, tmp_path, request, monkeypatch):
    monkeypatch.setattr(cells, "MOST_CELLS_LISTED", most_listed)
    random = Random(6)
    study = study_of(random, None)
    with open_cdm(write_frames(frames_of(random), "sqlite", tmp_path, request)) as database:
        counted = count_cells(database, study).query("excluded_by == 0")
        counted["share"] = random.choices([0.02, 0.05, 0.3, 1], k=len(counted))
        sample = CellSample.of(counted["cell"].to_numpy(), counted["share"].to_numpy(), seed=1)
        sent = sampled_persons(database, study, IdRange(), sample)["person_id"]
        persons = sampled_persons(database, study, IdRange(), EVERYBODY).merge(counted)
    excess = sample_draws(persons["person_id"].to_numpy(), seed=1) / persons["share"]
    is_sent = persons["person_id"].isin(sent)
    assert is_sent[excess < 1].all()
    assert (excess[is_sent].max() < cells.TIER_RATIO) == (most_listed > 1)
