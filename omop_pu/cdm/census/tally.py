"""Counts one study's population, slice after slice.

The database counts everybody by cell. Only the marked persons are read one by one: those who have a
record of the study's codes, an entry in one of its cohorts, or a result of its test. All others are
unlabelled and in no group, so the database's counts say all about them.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from omop_pu.cdm.census.cells import (
    CELL,
    count_cells,
    counted_rules,
    divides_by_site,
    divides_time_at_risk,
)
from omop_pu.cdm.census.design import CODED, KNOWN, PERSONS
from omop_pu.cdm.cohort.code_records import CodeRecords
from omop_pu.cdm.cohort.exclusions import Exclusion, NobodyLeft, attrition_of
from omop_pu.cdm.cohort.extraction import cohort_in_scope
from omop_pu.cdm.cohort.findings import group_members
from omop_pu.cdm.cohort.label import resolve_label
from omop_pu.cdm.cohort.labelling import added
from omop_pu.cdm.cohort.membership import membership_rule
from omop_pu.cdm.cohort.population import (
    DIFFERING_ROWS,
    selection_of,
    study_days,
)
from omop_pu.cdm.db.database import Database
from omop_pu.cdm.db.scopes import IdList, IdRange
from omop_pu.cdm.features.care_sites import main_care_sites
from omop_pu.cdm.features.records import Records
from omop_pu.cdm.values import AttritionStep, CodeCounts, Cohort, Integers
from omop_pu.core.days import years_of
from omop_pu.core.errors import InputError
from omop_pu.study.groups import OWN_FACTOR, factor_of
from omop_pu.study.model import Study
from omop_pu.study.strata import COHORT
from omop_pu.study.window import window_values


class Marked(NamedTuple):
    """The marked persons of one slice who are in the population."""

    person_ids: Integers
    rows: np.ndarray
    """Each one's row in `kinds`."""
    kinds: pd.DataFrame
    """A column for each factor, with the age in years, and the number of `persons`."""


@dataclass(eq=False)
class Tally:
    database: Database
    study: Study
    codes: CodeCounts | None = None
    marked: list[Marked] = field(default_factory=list)
    slices: list[tuple[IdRange, IdList]] = field(default_factory=list)
    """Each with all its marked persons, including those who are not in the population."""
    _everybody: int = 0
    _exclusions: list[Exclusion] = field(default_factory=list)
    """Of the marked and the unmarked together, in the order of the rules."""
    _unmarked: list[pd.DataFrame] = field(default_factory=list)

    def add(self, ids: IdRange, marked: IdList, known: Integers) -> None:
        """Count one slice. `marked` may hold more persons than this study needs."""
        database = self.database
        self.slices.append((ids, marked))
        self._count_unmarked(ids, marked)
        with database.limited_to(marked):
            try:
                selection = selection_of(database, self.study)
            except NobodyLeft as error:
                self._add_exclusions(error.exclusions)
                return
            self._add_exclusions(selection.exclusions)
            cohort = cohort_in_scope(database, self.study)
            factors = self._factors(cohort)
            CodeRecords.of(database).note_sources(resolve_label(database, self.study).concept_ids)
        factors[KNOWN] = np.isin(cohort.person_ids, known)
        self.codes = added(self.codes, cohort.codes) if self.codes else cohort.codes
        grouped = factors.astype(np.int64).groupby(list(factors))
        rows = grouped.ngroup().to_numpy(np.int32)
        kinds = grouped.size().reset_index(name=PERSONS)
        self.marked.append(Marked(cohort.person_ids, rows, kinds))

    def attrition(self) -> tuple[AttritionStep, ...]:
        """Give the whole population's, and refuse one that is empty."""
        return attrition_of(self._everybody, self._exclusions)

    def unmarked(self) -> pd.DataFrame:
        """Give the other `persons` of the population by cell, each with its `cell` number."""
        return pd.concat(self._unmarked).groupby([*CELL, "cell"], as_index=False)[PERSONS].sum()

    def _count_unmarked(self, ids: IdRange, marked: IdList) -> None:
        database = self.database
        with database.limited_to(ids):
            everybody = count_cells(database, self.study)
            [(distinct,)] = database.rows("distinct_persons")
        if everybody[PERSONS].sum() > distinct:
            raise InputError(DIFFERING_ROWS)
        self._everybody += int(distinct)
        with database.limited_to(marked):
            read = count_cells(database, self.study)
        both = pd.concat([everybody, read.assign(persons=-read[PERSONS])])
        unmarked = both.groupby(["excluded_by", *CELL, "cell"], as_index=False)[PERSONS].sum()

        rules = counted_rules(self.study)
        if self.study.population.cohort:
            # Every member is marked, so this next rule excludes all who are left.
            rules.append(membership_rule(self.study))
            unmarked["excluded_by"] = unmarked["excluded_by"].replace(0, len(rules))
        by_rule = unmarked.groupby("excluded_by")[PERSONS].sum()
        self._add_exclusions(
            Exclusion(rule, int(by_rule.get(number, 0))) for number, rule in enumerate(rules, 1)
        )
        self._unmarked.append(unmarked[(unmarked["excluded_by"] == 0) & (unmarked[PERSONS] > 0)])

    def _add_exclusions(self, exclusions: Iterable[Exclusion]) -> None:
        """Add the persons of some first rules."""
        for place, (rule, persons) in enumerate(exclusions):
            if place == len(self._exclusions):
                self._exclusions.append(Exclusion(rule, 0))
            self._exclusions[place] = Exclusion(rule, self._exclusions[place].persons + persons)

    def _factors(self, cohort: Cohort) -> pd.DataFrame:
        """Give all by which the study divides these persons, under the names of its strata."""
        database = self.database
        study = self.study
        factors = pd.DataFrame(
            {
                CODED: cohort.coded,
                "age": cohort.age,
                "sex": cohort.gender_concept_ids,
                "race": cohort.race_concept_ids,
                "ethnicity": cohort.ethnicity_concept_ids,
            }
        )
        days = study_days(database, study)
        groups, _ = group_members(database, days)
        for name, members in groups.items():
            factors[column_of(name, study)] = members
        if cohort.cohort_ids is not None:
            factors[COHORT] = cohort.cohort_ids
        if divides_by_site(study):
            records = Records(database, window_values(study))
            factors["care_site"] = main_care_sites(database, records, days.baseline())
            records.close()
        if divides_time_at_risk(study):
            assert cohort.times is not None
            times = cohort.times
            factors["first_year"] = years_of(times["risk_start"])
            factors["last_year"] = years_of(np.minimum(times["risk_end"], times["first_code"]))
        return factors


def column_of(stratum: str, study: Study) -> str:
    """Name a stratum's column among the factors. A group may have any name, ours included."""
    return OWN_FACTOR + stratum if stratum in study.strata.groups else factor_of(stratum)
