"""Coded persons by year, and whether their number breaks at the change to ICD-10-CM."""

from dataclasses import dataclass
from datetime import date

import pandas as pd
from scipy.stats import binom

from omop_pu.cdm.cohort.timeline import clipped
from omop_pu.results.cdm_check import Finding, YearRow
from omop_pu.study.model import Period

YEARS_AROUND = 10
LAST_ICD9_YEAR = (date(2014, 10, 1), date(2015, 9, 30))
FIRST_ICD10_YEAR = (date(2015, 10, 1), date(2016, 9, 30))
GAP_RATIO = 0.5
GAP_P_VALUE = 0.001


@dataclass(frozen=True)
class _Tally:
    persons: int
    days: int
    coded: int


@dataclass(frozen=True, eq=False)
class CodingTrend:
    observed: pd.DataFrame
    coded: pd.DataFrame

    def years(self, period: Period) -> list[YearRow]:
        rows = []
        for year in range(period.start.year - YEARS_AROUND, period.end.year + YEARS_AROUND + 1):
            tally = self._tally(date(year, 1, 1), date(year, 12, 31))
            if tally.persons:
                rows.append(YearRow(year=year, observed=tally.persons, coded=tally.coded))
        return rows

    def icd_gap(self) -> Finding | None:
        before, after = self._tally(*LAST_ICD9_YEAR), self._tally(*FIRST_ICD10_YEAR)
        if not before.persons or not after.persons:
            return None
        for low, high, side, key in (
            (before, after, "before", "icd9cm"),
            (after, before, "after", "icd10cm"),
        ):
            if _clearly_lower(low, high):
                message = (
                    f"The condition is coded less than half as often in the year {side} 1 October "
                    "2015, when the US changed from ICD-9-CM to ICD-10-CM, as in the year on the "
                    f"other side. Check its {key} codes and their mapping: cases that the codes "
                    "miss count as unlabelled."
                )
                return Finding(code="icd_transition_gap", level="warning", message=message)
        return None

    def _tally(self, first: date, last: date) -> _Tally:
        observed = clipped(self.observed, first, last)
        coded = clipped(self.coded, first, last)["person_id"]
        return _Tally(
            persons=observed["person_id"].nunique(),
            days=int((observed["last_day"] - observed["first_day"] + 1).sum()),
            # A cohort's entry may reach beyond observation.
            coded=coded[coded.isin(observed["person_id"])].nunique(),
        )


def _clearly_lower(low: _Tally, high: _Tally) -> bool:
    """Both per person and per day, since a year that is covered in part distorts one of them."""
    size = min(low.persons / high.persons, low.days / high.days)
    by_chance = binom.cdf(low.coded, low.coded + high.coded, size / (1 + size))
    return low.coded < GAP_RATIO * size * high.coded and by_chance < GAP_P_VALUE
