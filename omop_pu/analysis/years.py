"""Each calendar year is a study of its own."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Self

import pandas as pd

from omop_pu.analysis.fit import Fits
from omop_pu.core.errors import EmptyPopulation, InputError, NobodyCoded
from omop_pu.estimation import Scores
from omop_pu.study import Period, Study
from omop_pu.validation.bias_checks import selection_check
from omop_pu.validation.checks import Check, warned


@dataclass(frozen=True, eq=False)
class Year:
    """One calendar year, as far as it could be read and scored."""

    year: int
    persons: pd.DataFrame | None
    scores: Scores | None
    checks: tuple[Check, ...]

    @classmethod
    def fitted(cls, period: Period, persons: pd.DataFrame, fits: Fits) -> Self:
        year, found = period.start.year, []
        if (period.start, period.end) != (date(year, 1, 1), date(year, 12, 31)):
            found.append(warned("partial_year", year=year))
        if fits.missed_odds is not None:
            found.append(selection_check(True, None, ()))
        scores = None if fits.logits is None else fits.scores(persons["coded"].to_numpy(dtype=bool))
        return cls(year, persons, scores, tuple(found))

    @classmethod
    def unread(cls, year: int, error: InputError) -> Self:
        causes = {EmptyPopulation: "year_without_persons", NobodyCoded: "year_without_codes"}
        return cls(
            year, None, None, (warned(causes.get(type(error), "year_unreadable"), year=year),)
        )


def yearly_studies(study: Study) -> Iterator[Study]:
    """None, unless the study asks for years."""
    if any("year" in names for names in study.strata.by):
        start, end = study.period.start, study.period.end
        for year in range(start.year, end.year + 1):
            days = Period(start=max(start, date(year, 1, 1)), end=min(end, date(year, 12, 31)))
            yield study.model_copy(update={"period": days})
