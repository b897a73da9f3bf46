"""The real tasks: survey tables with a label, and a truth from another source."""

from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from omop_pu import Study
from omop_pu.study.file import parse_study

MEPS = tuple(
    f"meps_{name}"
    for name in ("arthritis", "asthma", "depression", "diabetes", "hypertension", "stroke")
)
NHANES = (
    *("rx_cholesterol", "rx_depression", "rx_hypertension"),
    *("exam_cholesterol", "exam_diabetes", "exam_kidney"),
)
START, END, DAYS = date(2010, 1, 1), date(2011, 12, 31), 730
CONDITION = 2_000_000_001
MALE, FEMALE = 8507, 8532
VISITS = ["emergency_visits", "hospital_stays", "office_visits", "outpatient_visits"]
NOT_RECORDS = ["id", "label", "truth", "visits", "age", "female"]


def read_task(task: str, data: Path) -> pd.DataFrame:
    """Without the code days of the second year, which no form of a task uses."""
    table = pd.read_parquet(data / "real" / f"{task}.parquet")
    return table.drop(columns="code_days_year_2", errors="ignore")


def write_cdm(table: pd.DataFrame, folder: Path) -> Study:
    """Write a MEPS task as Parquet tables, and give its study. Each column is a local concept."""
    names = ["code_days", *table.columns.drop([*NOT_RECORDS, "code_days"])]
    concepts = pd.Series(CONDITION + np.arange(len(names)), names)
    conditions = [name for name in names if name.startswith(("code_days", "dx_"))]
    procedures = [name for name in names if name not in conditions + VISITS]
    ids = table[["id"]].rename(columns={"id": "person_id"})
    tables = {
        "person": ids.assign(
            year_of_birth=START.year - table["age"].astype(int),
            gender_concept_id=np.where(table["female"], FEMALE, MALE),
            race_concept_id=0,
            ethnicity_concept_id=0,
        ),
        "observation_period": ids.assign(
            observation_period_start_date=START, observation_period_end_date=END
        ),
        "visit_occurrence": _records(table, concepts[VISITS], "visit", "start_date"),
        "condition_occurrence": _records(table, concepts[conditions], "condition", "start_date"),
        "procedure_occurrence": _records(table, concepts[procedures], "procedure", "date"),
        "concept": pd.DataFrame(
            {"concept_id": concepts, "concept_name": names, "concept_code": names}
        ).assign(vocabulary_id="Local", concept_class_id="Local"),
        "concept_ancestor": pd.DataFrame(
            {"ancestor_concept_id": concepts, "descendant_concept_id": concepts}
        ),
        "concept_relationship": pd.DataFrame(
            {"concept_id_1": concepts, "concept_id_2": concepts, "relationship_id": "Maps to"}
        ),
    }
    for name, rows in tables.items():
        rows.to_parquet(folder / f"{name}.parquet", index=False)
    return parse_study(
        {
            "period": {"start": START, "end": END},
            "condition": {"concept_ids": [CONDITION]},
            "features": {"exclude_domains": ["drug", "measurement", "observation"]},
        }
    )


def _records(table: pd.DataFrame, concepts: pd.Series, prefix: str, day: str) -> pd.DataFrame:
    """The survey tables hold no dates, so a count of n becomes records on n visit days."""
    counts = table[concepts.index].to_numpy(dtype=int)
    rows, columns = (np.repeat(each, counts[counts > 0]) for each in np.nonzero(counts))
    visits = table["visits"].to_numpy(dtype=int)[rows]
    # A person's records take the visits in turn, from one that differs between persons.
    visit = (pd.Series(rows).groupby(rows).cumcount().to_numpy() + rows) % visits
    offsets = (visit * DAYS // visits + rows) % DAYS
    return pd.DataFrame(
        {
            "person_id": table["id"].to_numpy()[rows],
            f"{prefix}_{day}": pd.Timestamp(START) + pd.to_timedelta(offsets, "D"),
            f"{prefix}_concept_id": concepts.to_numpy()[columns],
            f"{prefix}_source_concept_id": 0,
            f"{prefix}_source_value": "",
        }
    )
