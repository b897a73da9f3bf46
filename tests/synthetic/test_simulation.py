from functools import cache

import pandas as pd
import pytest

from synthetic_cdm import SCENARIOS, STUDY_END, STUDY_START, SimulationError, simulate
from synthetic_cdm.packaged import read_packaged

START, END = pd.Timestamp(STUDY_START), pd.Timestamp(STUDY_END)
EVENTS = {
    "visit_occurrence": ("visit_concept_id", "visit_start_date"),
    "condition_occurrence": ("condition_concept_id", "condition_start_date"),
    "drug_exposure": ("drug_concept_id", "drug_exposure_start_date"),
    "procedure_occurrence": ("procedure_concept_id", "procedure_date"),
    "measurement": ("measurement_concept_id", "measurement_date"),
    "observation": ("observation_concept_id", "observation_date"),
}
REFERENCES = {
    "person_id": "person",
    "visit_occurrence_id": "visit_occurrence",
    "domain_id": "domain",
    "vocabulary_id": "vocabulary",
    "concept_class_id": "concept_class",
    "relationship_id": "relationship",
}


@pytest.fixture(scope="module")
def cdm():
    return simulate(10_000, "leak", seed=3)


@cache
def fields():
    return read_packaged("cdm_fields").set_index(["table", "field"]).sort_index()


def events(cdm, table):
    concept, day = EVENTS[table]
    frame = cdm.tables[table].rename(columns={concept: "concept_id", day: "day"})
    pairs = frame.reset_index().merge(cdm.tables["observation_period"], on="person_id")
    inside = pairs.day.between(
        pairs.observation_period_start_date, pairs.observation_period_end_date
    )
    return frame.assign(observed=inside.groupby(pairs["index"]).any())


def ptsd_records(cdm):
    ancestry = cdm.tables["concept_ancestor"].query("ancestor_concept_id == 436676")
    found = []
    for table, prefix in (("condition_occurrence", "condition"), ("observation", "observation")):
        rows = events(cdm, table).rename(columns={f"{prefix}_source_value": "code"})
        by_code = rows.code.astype(str).str.match(r"F43\.1|309\.81")
        found.append(rows[by_code | rows.concept_id.isin(ancestry.descendant_concept_id)])
    return pd.concat(found)


def assert_valid(tables):
    for name, frame in tables.items():
        rules = fields().loc[name]
        assert set(frame.columns) <= set(rules.index)
        assert frame[rules.index[rules.required == "Yes"]].notna().all(axis=None)
        for key in rules.index[rules.primary_key == "Yes"]:
            assert frame[key].is_unique
        for field in frame.columns:
            values = frame[field].dropna().drop_duplicates()
            if "concept_id" in field:
                assert values.isin(tables["concept"].concept_id).all(), (name, field)
            elif field in REFERENCES:
                assert values.isin(tables[REFERENCES[field]][field]).all(), (name, field)


def test_the_cdm_is_valid(cdm):
    assert_valid(cdm.tables)
    assert not cdm.tables["concept"].duplicated(["vocabulary_id", "concept_code"]).any()
    assert not cdm.tables["concept_ancestor"].duplicated().any()


@pytest.mark.slow
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_tiny_populations_are_valid(scenario):
    persons = 1 + list(SCENARIOS).index(scenario) ** 2
    tiny = simulate(persons, scenario, seed=persons)
    assert (
        len(tiny.truth) == len(tiny.tables["person"]) == persons * (1 + (scenario == "duplicates"))
    )
    assert_valid(tiny.tables)


def test_the_seed_decides_everything():
    first, again, other = simulate(500, seed=1), simulate(500, seed=1), simulate(500, seed=2)
    pd.testing.assert_frame_equal(first.truth, again.truth)
    for name, frame in first.tables.items():
        pd.testing.assert_frame_equal(frame, again.tables[name])
    assert not first.truth.equals(other.truth)


@pytest.mark.parametrize(
    "scenario",
    [
        "leak",
        "false_codes",
        "unequal_detection",
        *(n for n, each in SCENARIOS.items() if each.fault),
    ],
)
def test_the_truth_agrees_with_the_records(scenario):
    cdm = simulate(10_000 if scenario == "leak" else 2_000, scenario, seed=3)
    truth = cdm.truth.set_index("person_id")
    codes = ptsd_records(cdm)
    counted = codes[codes.observed & codes.day.between(START, END)]
    code_days = counted.groupby("person_id").day.nunique().reindex(truth.index, fill_value=0)
    assert (code_days == truth.code_days).all()
    assert truth.coded.equals(truth.code_days > 0)

    periods = cdm.tables["observation_period"]
    last = periods.observation_period_end_date.clip(upper=END)
    days = (last - periods.observation_period_start_date.clip(lower=START)).dt.days + 1
    assert (days.clip(lower=0).groupby(periods.person_id).sum() == truth.observed_days).all()


def test_ptsd_is_recorded_in_every_awkward_way(cdm):
    codes = ptsd_records(cdm)
    of_uncoded = codes[codes.person_id.isin(cdm.truth.person_id[~cdm.truth.coded])]
    assert (of_uncoded.day < START).any()
    assert (~of_uncoded.observed & of_uncoded.day.between(START, END)).any()
    assert (codes.concept_id == 0).any()
    assert codes.observation_id.notna().any()
    assert codes.duplicated(["person_id", "day"]).any()
    icd = codes[codes.condition_occurrence_id.notna() & codes.code.astype(str).str.contains(r"\.")]
    assert ((icd.code == "309.81") == (icd.day < "2015-10-01")).all()
    assert (icd.code == "309.81").any()


def test_observation_is_staggered_and_never_overlaps(cdm):
    periods = cdm.tables["observation_period"]
    start, end = periods.observation_period_start_date, periods.observation_period_end_date
    assert (start <= end).all()
    assert not (start <= end.groupby(periods.person_id).shift() + pd.Timedelta(days=1)).any()
    assert set(periods.person_id.value_counts()) == {1, 2, 3}
    assert 0.02 < (cdm.truth.observed_days == 0).mean() < 0.15
    assert cdm.tables["person"].year_of_birth.max() == 2000


@pytest.mark.parametrize("table", EVENTS)
def test_events_fit_their_table_and_the_persons_life(cdm, table):
    rows = events(cdm, table)
    death = rows.person_id.map(cdm.tables["death"].set_index("person_id").death_date)
    assert death.notna().any()
    assert not (rows.day > death).any()
    assert 0 < (~rows.observed).mean() < 0.02
    assert rows.day.between(START, END).mean() > 0.7
    domains = cdm.tables["concept"].set_index("concept_id").domain_id
    assert set(domains[rows.concept_id[rows.concept_id > 0]]) == {table.split("_")[0].title()}


@pytest.mark.parametrize("concepts", [300, 1_200])
def test_concepts_have_a_long_tail(concepts):
    tables = simulate(10_000, concepts=concepts).tables
    used = pd.concat(tables[name][field] for name, (field, _) in EVENTS.items())
    classes = tables["concept"].set_index("concept_id").concept_class_id
    ancestry = tables["concept_ancestor"].set_index("descendant_concept_id").ancestor_concept_id
    ingredients = ancestry[ancestry.map(classes) == "Ingredient"]
    assert not (used.map(classes) == "Ingredient").any()
    counts = used.map(ingredients).fillna(used).value_counts()
    assert len(counts) == pytest.approx(concepts, rel=0.05)
    assert counts.iloc[0] > 10 * counts.median()
    assert 40 <= len(used) / 10_000 <= 45


@pytest.mark.parametrize("pattern", [r"F3[23]", r"296\.[23]", r"F31", r"296\.[4-8]"])
def test_depression_and_bipolar_are_coded(cdm, pattern):
    codes = cdm.tables["condition_occurrence"].condition_source_value.astype(str)
    assert codes.str.match(pattern).sum() > 10


def test_no_standard_id_is_invented(cdm, outside_data):
    seen = pd.read_csv(outside_data / "concepts.csv").concept_id
    ids = cdm.tables["concept"].concept_id
    assert (ids.isin([0, *seen]) | ids.between(2_000_000_001, 2**31 - 1)).all()


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"scenario": "randon"}, "Choose one of: random, weak"),
        ({"persons": 0}, "from 1 to 5,000,000"),
        ({"persons": 10**9}, "from 1 to 5,000,000"),
        ({"persons": 10.5}, "whole number"),
        ({"seed": -1}, "0 or more"),
        ({"concepts": 5}, "from 200"),
    ],
)
def test_bad_requests_are_refused(request_, message):
    with pytest.raises(SimulationError, match=message):
        simulate(**request_)
