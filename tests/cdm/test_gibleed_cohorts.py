"""GiBleed's new users of celecoxib and of diclofenac, against a plain count from its tables."""

from datetime import timedelta

import pandas as pd
import pyarrow as pa
import pytest

import omop_pu
from tests.support.public_cdms import load_postgres, load_sqlite, read_public_cdm

pytestmark = pytest.mark.slow

DRUGS = {1: "celecoxib", 2: "Diclofenac"}
STUDY = {
    "period": {"start": "1900-01-01", "end": "2019-12-31"},
    "population": {"cohort_table": {"table": "cohort", "id": [1, 2]}},
    "condition": {"concept_ids": [192671], "descendants": False},
    "follow_up": {"start": 1, "end": 365, "washout_days": 180},
}


def dates(column):
    return pd.to_datetime(column).dt.normalize()


def first_uses(frames):
    """Give each person's first use of either ingredient, whose ids the vocabulary gives."""
    concepts = frames["concept"].query("concept_class_id == 'Ingredient'")
    ancestors = frames["concept_ancestor"]
    drugs = frames["drug_exposure"]
    entries = []
    for arm, name in DRUGS.items():
        [ingredient] = concepts.concept_id[concepts.concept_name == name]
        products = ancestors.descendant_concept_id[ancestors.ancestor_concept_id == ingredient]
        used = drugs[drugs.drug_concept_id.isin([ingredient, *products])]
        first = dates(used.drug_exposure_start_date).groupby(used.person_id.astype(int)).min()
        entries.append(pd.DataFrame({"arm": arm, "id": first.index, "index": first.to_numpy()}))
    return pd.concat(entries, ignore_index=True)


def plain_counts(frames, entries):
    """Give each arm's persons, coded persons and person-days."""
    periods = frames["observation_period"].set_index("person_id")
    bleeds = frames["condition_occurrence"].query("condition_concept_id == 192671")
    bled = dates(bleeds.condition_start_date).set_axis(bleeds.person_id)
    counts = {}
    for arm, id_, index in entries.itertuples(index=False):
        start, end = (
            dates(periods.loc[[id_], f"observation_period_{x}_date"]) for x in ("start", "end")
        )
        last = min(index + timedelta(365), end.max())
        codes = bled[bled.index == id_]
        if start.min() > index - timedelta(180) or last <= index:
            continue
        if codes.between(index - timedelta(180), index).any():
            continue
        codes = codes[codes.between(index + timedelta(1), last)]
        own = counts.setdefault(str(arm), [0, 0, 0])
        own[0] += 1
        own[1] += len(codes) > 0
        own[2] += (min([last, *codes]) - index).days
    return counts


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
def test_the_coded_risks_and_rates(outside_data, engine, tmp_path, request):
    tables = read_public_cdm(outside_data, "gibleed")
    frames = {name: table.to_pandas().rename(columns=str.lower) for name, table in tables.items()}
    entries = first_uses(frames)
    assert not entries["id"].duplicated().any()
    days = pa.array(entries["index"]).cast(pa.date32())
    tables["cohort"] = pa.table(
        {
            "cohort_definition_id": entries["arm"],
            "subject_id": entries["id"],
            "cohort_start_date": days,
            "cohort_end_date": days,
        }
    )
    if engine == "postgresql":
        db = load_postgres(tables, request.getfixturevalue("postgres"))
    else:
        db = load_sqlite(tables, tmp_path / "cdm.sqlite")

    run = omop_pu.run_study(omop_pu.parse_study(STUDY), db, tmp_path / "out", jobs=1)
    expected = plain_counts(frames, entries)
    for stratum in run.strata:
        persons, coded, person_days = expected.pop(stratum.levels["cohort"])
        assert (stratum.population.persons, stratum.population.coded) == (persons, coded)
        assert stratum.incidence.rate.coded.estimate == pytest.approx(365.25 * coded / person_days)
        assert stratum.incidence.rate.corrected is None
    assert not expected
