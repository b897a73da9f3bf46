"""Runs studies in which small groups are planted, through the public functions alone."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import omop_pu
from synthetic_cdm import simulate

PERSONS = 3000
RARE_NAME = "Aaa planted name"
"""Of a race, a recorded code and a level. It sorts first."""
OLDEST_WEIGHT = 0.05
READ_TWICE = 100
SMALL_ARM = "thin"
RACE, OF_FEW_CODED, OF_FEW_UNCODED, OF_GROUP = range(2_000_900_001, 2_000_900_005)
STUDY = f"""
period = {{ start = 2018-01-01, end = 2019-12-31 }}
population = {{ min_age = 18 }}
condition = {{ preset = "ptsd" }}
analysis = {{ methods = ["roc_mixture", "repeat_codes"] }}
algorithms.few = {{ concept_ids = [{OF_FEW_CODED}] }}
algorithms.codes_and_few = {{ preset = "ptsd", concept_ids = [{OF_FEW_UNCODED}] }}
algorithms.twice = {{ preset = "ptsd", min_code_days = 2 }}
signals.few = {{ file = "HOME/few.csv" }}
signals.all_but_few = {{ file = "HOME/all_but_few.csv" }}
signals.covers_few = {{ file = "HOME/covers_few.csv" }}
variants.oldest.population.min_age = 105

[strata]
by = [["sex"], ["race"], ["year"], ["few_coded"], ["few_coded", "year"]]
standard_population = "HOME/standard.csv"
groups.few_coded = {{ concept_ids = [{OF_GROUP}], start = 2018-01-01, end = 2019-12-31 }}
"""
FORMULAS = (
    "case ~ race + sex",
    f'case ~ C(race, Treatment("{RARE_NAME}")) + sex',
    "case ~ a * b + sex",
    "case ~ a + almost_a + sex",
    "case ~ dose + I(dose ** 2) + sex",
    "case ~ I(age > 105) + sex",
    "case ~ bs(age, df=5) + sex",
)


@dataclass(frozen=True)
class Planted:
    """A run's share/ folder, and the secrets that a reader should not find in it."""

    share: Path
    few: int
    """The size of each planted group. Unless they are uncoded cases, its members are coded."""
    uncoded_cases_age: float | None = None
    """Their mean age, where every chart was read and so few are uncoded cases."""


def planted_studies(home: Path, few: int) -> Iterator[Planted]:
    """A CDM with regressions, the same with its charts read once and twice, and two tables."""
    persons = _run_cdm(home, few)
    read = shutil.copytree(home / "cdm", home / "read")
    for formula in FORMULAS:
        omop_pu.regress(home / "cdm", formula, measure="difference", data=_variables(persons))
    yield Planted(home / "cdm/share", few)
    answers = _read_every_chart(read, persons, few)
    yield Planted(read / "share", few, persons["age"][persons["few_uncoded"]].mean())
    twice = shutil.copytree(read, home / "twice")
    _read_again(twice, answers, few)
    yield Planted(twice / "share", few)
    _run_table(home / "table", few)
    yield Planted(home / "table/share", few)
    _run_cohorts(home / "cohorts", few)
    yield Planted(home / "cohorts/share", few)


def _run_cdm(home: Path, few: int) -> pd.DataFrame:
    """Runs a packed study, and gives the persons with the planted groups marked."""
    cdm = simulate(PERSONS, "random", few)
    tables = dict(cdm.tables)
    whole_period = cdm.truth.query("age >= 20 and observed_days == 730")
    coded = whole_period["person_id"][whole_period["coded"]].to_numpy()
    uncoded = whole_period["person_id"][~whole_period["coded"]].to_numpy()

    person = tables["person"].copy()
    planted = person["person_id"].isin(coded[:few])
    person.loc[planted, ["race_concept_id", "year_of_birth"]] = [RACE, 1908]
    tables["person"] = person
    concepts = {RACE: RARE_NAME, OF_FEW_CODED: "A", OF_FEW_UNCODED: "B", OF_GROUP: "C"}
    tables["concept"] = _with_concepts(tables["concept"], concepts)
    members = {
        OF_FEW_CODED: coded[:few],
        OF_FEW_UNCODED: uncoded[:few],
        OF_GROUP: np.r_[coded[:few], uncoded[100:300]],
    }
    tables["condition_occurrence"] = _with_records(tables["condition_occurrence"], members)

    flags = pd.DataFrame({"person_id": person["person_id"], "case": planted.astype(int)})
    flags.to_csv(home / "few.csv", index=False)
    flags.assign(case=1 - flags["case"]).to_csv(home / "all_but_few.csv", index=False)
    flags[planted].assign(case=0.9).to_csv(home / "covers_few.csv", index=False)
    standard = {"age": ["0-104", "105+"], "population": [1 - OLDEST_WEIGHT, OLDEST_WEIGHT]}
    pd.DataFrame(standard).to_csv(home / "standard.csv", index=False)
    (home / "study.toml").write_text(STUDY.replace("HOME", home.as_posix()), encoding="utf-8")
    omop_pu.pack_study(home / "study.toml", home / "pack.zip")
    persons = omop_pu.run_study(home / "pack.zip", tables, home / "cdm", jobs=1).persons
    ids = persons["person_id"]
    return persons.assign(few_coded=ids.isin(coded[:few]), few_uncoded=ids.isin(uncoded[:few]))


def _with_concepts(concept: pd.DataFrame, names: dict[int, str]) -> pd.DataFrame:
    like = concept[(concept["domain_id"] == "Condition") & (concept["standard_concept"] == "S")]
    new = like.head(len(names)).assign(
        concept_id=list(names), concept_name=list(names.values()), concept_code=list(names.values())
    )
    return pd.concat([concept, new], ignore_index=True)


def _with_records(records: pd.DataFrame, members: dict[int, np.ndarray]) -> pd.DataFrame:
    """Gives each concept to its members. One person's code of PTSD gets the rare spelling."""
    records = records.astype({"condition_source_value": str})
    added = [
        records.head(len(ids)).assign(
            person_id=ids,
            condition_concept_id=concept,
            condition_source_concept_id=0,
            condition_source_value="",
            condition_start_date=pd.Timestamp("2018-06-01"),
        )
        for concept, ids in members.items()
    ]
    own = records["person_id"] == members[OF_FEW_CODED][0]
    rare = own & records["condition_source_value"].str.startswith("F43")
    records.loc[rare, ["condition_source_value", "condition_source_concept_id"]] = [RARE_NAME, 0]
    records = pd.concat([records, *added], ignore_index=True)
    return records.assign(condition_occurrence_id=np.arange(len(records)) + 1)


def _variables(persons: pd.DataFrame) -> pd.DataFrame:
    """Columns in which the few coded are a cell, a disagreement, or the holders of one value."""
    rng = np.random.default_rng(0)
    planted = persons["few_coded"].to_numpy()
    cell = np.where(planted, 0, rng.integers(1, 4, len(persons)))
    return pd.DataFrame(
        {
            "person_id": persons["person_id"].to_numpy(),
            "a": cell // 2,
            "b": cell % 2,
            "almost_a": cell // 2 + planted,
            "dose": np.where(planted, 1, 2 * rng.integers(0, 2, len(persons))),
        }
    )


def _read_every_chart(folder: Path, persons: pd.DataFrame, few: int) -> pd.DataFrame:
    """So few are uncoded cases, and so few charts are unavailable. Gives the filled sheet."""
    sheet = pd.read_csv(omop_pu.sample_review(folder, len(persons)))
    cases = persons["person_id"][persons["coded"] | persons["few_uncoded"]]
    is_case = sheet["person_id"].isin(cases)
    sheet = sheet.assign(case=np.where(is_case, "yes", "no"), reviewer="Ann")
    sheet.loc[sheet.index[~is_case][-few:], "case"] = "chart unavailable"
    omop_pu.estimate_review(folder, sheet)
    return sheet


def _read_again(folder: Path, first: pd.DataFrame, few: int) -> None:
    """A second reviewer disagrees on so few charts."""
    answered = first[first["case"].isin(["yes", "no"])]
    second = answered.groupby("case").head(READ_TWICE // 2).assign(reviewer="Bob")
    second.loc[second.index[second["case"] == "no"][:few], "case"] = "yes"
    omop_pu.estimate_review(folder, second)


def _run_table(folder: Path, few: int) -> None:
    """So few have a level, which the features call "(other)", and a positive test."""
    rng = np.random.default_rng(few)
    case = np.sort(rng.random(PERSONS) < 0.1)[::-1]
    coded = case & (rng.random(PERSONS) < 0.5)
    coded[:few] = True
    test = np.where(~case & (rng.random(PERSONS) < 0.5), "no", "").astype(object)
    test[np.flatnonzero(case & ~coded)[:few]] = "yes"
    site = rng.choice(["north", "south"], PERSONS).astype(object)
    site[:few] = RARE_NAME
    table = pd.DataFrame(
        {
            "id": range(PERSONS),
            "coded": coded,
            "truth": case,
            "test": test,
            "site": site,
            "lab": rng.normal(2 * case).round(1),
        }
    )
    omop_pu.estimate_table(
        table,
        "coded",
        folder,
        id_column="id",
        truth="truth",
        reference="test",
        by=["site"],
        methods=["roc_mixture"],
        jobs=1,
    )
    omop_pu.regress(folder, "case ~ site + lab", measure="difference")


def _run_cohorts(folder: Path, few: int) -> None:
    """One of three arms has so few coded, and charts are read."""
    rng = np.random.default_rng(few)
    arm = rng.choice(["first", "second", SMALL_ARM], PERSONS)
    case = rng.random(PERSONS) < 0.15
    coded = case & (rng.random(PERSONS) < 0.5) & (arm != SMALL_ARM)
    coded[np.flatnonzero(case & (arm == SMALL_ARM))[:few]] = True
    index = pd.Timestamp("2018-01-01")
    onset = pd.Series(index + pd.to_timedelta(rng.integers(1, 300, PERSONS), "D")).where(case)
    table = pd.DataFrame(
        {
            "id": range(PERSONS),
            "coded": coded,
            "arm": arm,
            "index": index,
            "end": pd.Timestamp("2018-12-31"),
            "code": onset.where(coded) + pd.Timedelta(days=30),
            "lab": rng.normal(2 * case).round(1),
        }
    )
    omop_pu.estimate_table(
        table,
        "coded",
        folder,
        id_column="id",
        index_date="index",
        end_date="end",
        code_date="code",
        arm="arm",
        comparator="second",
        jobs=1,
    )
    sheet = pd.read_csv(omop_pu.sample_review(folder, 300))
    sheet["case"] = np.where(case[sheet["person_id"]], "yes", "no")
    sheet["onset"] = sheet["person_id"].map(onset)
    omop_pu.estimate_review(folder, sheet)
