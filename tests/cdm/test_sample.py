from datetime import date

import numpy as np
import pytest
from scipy import stats

from omop_pu.cdm import draw_sample, extract_cohort, open_cdm
from omop_pu.cdm.cohort.observation import DAYS
from omop_pu.cdm.db.sample import Sample
from omop_pu.core.errors import InputError, OmopPuError
from tests.cdm.formats import write_duckdb
from tests.support import small_cdm as c
from tests.support.features import extract_features

ADULTS = [-(2**63), -(2**62) - 1, *range(-20, 21), 2**53, 2**53 + 1, 2**63 - 1]
CHILDREN = list(range(100, 130))
STUDY = c.study(population={"min_age": 18}, lookback_days=30, preset="ptsd")


def tables(order=1):
    ids = [*ADULTS, *CHILDREN][::order]
    return c.cdm(
        person=[(id_, 2001 if id_ in CHILDREN else 1980, 8507, 0, 0) for id_ in ids],
        observation_period=[(id_, date(2010, 1, 1), date(2025, 1, 1)) for id_ in ids],
        condition_occurrence=[
            c.event(id_, c.COUGH if id_ % 2 else c.PTSD, day)
            for id_ in ids
            for day in (c.DAY, date(2019, 6, 1))
        ],
    )


def sampled(db, size, seed=0, asked=STUDY):
    with open_cdm(db) as database:
        draw_sample(database, STUDY, size, seed)
        cohort = extract_cohort(database, asked)
        return cohort, extract_features(database, asked, cohort)


@pytest.mark.parametrize("order", [1, -1])
def test_every_engine_reads_the_same_sample(write, order):
    db = write(tables(order))
    cohort, features = sampled(db, 20, seed=3)
    adults = np.array(ADULTS)
    assert cohort.person_ids.tolist() == adults[Sample.of(adults, 20, 3).holds(adults)].tolist()
    everybody = c.cells(*c.extract(db, STUDY))
    kept = set(cohort.person_ids.tolist())
    assert c.cells(cohort, features) == {k: v for k, v in everybody.items() if k[0] in kept}
    last = cohort.attrition[-1]
    assert (last.reason, last.excluded, last.remaining) == ("Not in the random sample", 26, 20)
    assert "sampled" in [notice.code for notice in cohort.notices]


def test_the_database_sends_only_the_sample(write):
    ids = np.array([*ADULTS, *CHILDREN])
    with open_cdm(write(tables())) as database:
        for seed in range(6):
            database.sample = Sample.of(ids, 38, seed)
            sent = database.integers("period_days", DAYS, ("person_id", "first", "last"))
            assert sorted(sent["person_id"]) == sorted(ids[database.sample.holds(ids)])


def test_another_period_keeps_the_sample_and_its_share_of_newcomers(tmp_path):
    db = c.write_sqlite(tables(), tmp_path)
    later = c.study({"min_age": 18}, period=(date(2019, 1, 1), c.END))
    whole, year = (set(sampled(db, 23, asked=each)[0].person_ids) for each in (STUDY, later))
    assert year - set(CHILDREN) == whole
    assert 0 < len(year - whole) < len(CHILDREN)


@pytest.mark.parametrize("size", [len(ADULTS), 10**30])
def test_a_sample_as_large_as_the_population_keeps_everybody(tmp_path, size):
    cohort, _ = sampled(c.write_sqlite(tables(), tmp_path), size)
    assert cohort.person_ids.tolist() == ADULTS
    assert "sampled" not in [notice.code for notice in cohort.notices]


@pytest.mark.parametrize("size", [0, -1, 2.5, True])
def test_a_size_must_be_a_positive_whole_number(tmp_path, size):
    with pytest.raises(InputError, match="whole number, 1 or more"):
        sampled(c.write_sqlite(tables(), tmp_path), size)


def test_a_sample_without_a_coded_person_says_so(tmp_path):
    with pytest.raises(InputError, match="raise --sample"):
        sampled(c.write_sqlite(c.cdm(persons=1000), tmp_path), 1)


@pytest.mark.parametrize("stride", [1, -7, 1000, 2**31 - 1, 2_147_483_629, 2**32, 10**14])
def test_regular_ids_are_well_mixed(stride):
    ids = np.arange(20_000) * stride
    first, second = (Sample.of(ids, 4000, seed).holds(ids) for seed in (0, 1))
    assert first.sum() == second.sum() == 4000
    for groups in (first.reshape(20, -1).sum(axis=1), first.reshape(-1, 20).sum(axis=0)):
        assert stats.chisquare(groups).pvalue > 1e-4
    for other in (second, np.roll(first, 1), np.roll(first, 2)):
        assert (first & other).sum() == pytest.approx(800, abs=100)


def test_an_error_late_in_a_transfer_is_the_databases_own(tmp_path):
    failing = "SELECT CAST(IF(i = 3000000, 'x' || i, '1') AS INT) FROM RANGE(4000000) AS t(i)"
    with open_cdm(write_duckdb(tables(), tmp_path)) as database:
        with pytest.raises(OmopPuError), database.connection.cursor() as cursor:
            database.engine.transfer(cursor, failing, np.dtype([("one", np.int64)]), len)
        assert database.column_names(database.tables["person"])
