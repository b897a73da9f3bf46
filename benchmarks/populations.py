"""Simulated populations, and the product's own extraction of them."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pandas as pd

from omop_pu.cdm import Cohort, Features, extract_cohort, open_cdm
from omop_pu.study.file import preset_study
from synthetic_cdm import STUDY_END, STUDY_START, SyntheticCdm, simulate
from tests.support.features import extract_features

STUDY = preset_study("ptsd", STUDY_START, STUDY_END)

# Estimators are tuned on other seeds than these.
FIRST_SEED = 100

Population = tuple[Cohort, Features, pd.DataFrame]


def reported_seeds(count: int) -> range:
    return range(FIRST_SEED, FIRST_SEED + count)


@contextmanager
def as_duckdb(cdm: SyntheticCdm) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cdm.duckdb")
        with duckdb.connect(path, config={"threads": 1}) as connection:
            for name, table in cdm.tables.items():
                connection.from_df(table).create(name)
        yield path


def extract(scenario: str, seed: int, persons: int) -> Population:
    cdm = simulate(persons, scenario, seed)
    with as_duckdb(cdm) as path, open_cdm(path) as database:
        cohort = extract_cohort(database, STUDY)
        features = extract_features(database, STUDY, cohort)
    return cohort, features, cdm.truth.set_index("person_id").loc[cohort.person_ids]
