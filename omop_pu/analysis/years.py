"""Each calendar year is a study of its own."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from typing import Self

import pandas as pd

from omop_pu.analysis.coding import CodingFit
from omop_pu.analysis.fit import Fits
from omop_pu.analysis.headline import leading_method
from omop_pu.core.errors import EmptyPopulation, InputError, NobodyCoded
from omop_pu.estimation import PULSCAR, RepeatCodes, Scores
from omop_pu.study import Period, Study
from omop_pu.validation.bias_checks import selection_check
from omop_pu.validation.checks import Check, warned
from omop_pu.validation.subgroups import Subgroup, by_estimator, by_mixture, estimate_subgroup


@dataclass(frozen=True, eq=False)
class Year:
    """One calendar year, as far as it could be read and scored."""

    year: int
    persons: pd.DataFrame | None
    scores: Scores | None
    checks: tuple[Check, ...]
    coding: CodingFit = field(default_factory=CodingFit)

    @classmethod
    def fitted(cls, period: Period, persons: pd.DataFrame, fits: Fits) -> Self:
        year, found = period.start.year, []
        if (period.start, period.end) != (date(year, 1, 1), date(year, 12, 31)):
            found.append(warned("partial_year", year=year))
        if fits.coding is None:
            return cls(year, persons, None, (*found, *fits.checks))
        if fits.coding.selective is not False:
            found.append(selection_check(fits.coding.selective, None, ()))
        return cls(year, persons, fits.scores(persons), tuple(found), fits.coding)

    @classmethod
    def unread(cls, year: int, error: InputError) -> Self:
        causes = {EmptyPopulation: "year_without_persons", NobodyCoded: "year_without_codes"}
        return cls(
            year, None, None, (warned(causes.get(type(error), "year_unreadable"), year=year),)
        )

    def estimate(self, headline: str | None, seed: int) -> tuple[Subgroup, str]:
        """With no label removal. Under a named headline, by the mixture or the repeat codes."""
        assert self.scores is not None
        scores, days = self.scores, self.scores.code_days
        estimators = {"roc_mixture": by_mixture(), "pulscar": by_estimator(PULSCAR())}
        method = "roc_mixture"
        if headline is None:
            alphas = {name: each(scores)[0] for name, each in estimators.items()}
            method = leading_method(self.coding, alphas)
        if days is not None and self.coding.repeat_count and "repeat_codes" in (headline, method):
            counter = RepeatCodes(min_code_days=int(days[scores.labels].min()))
            return estimate_subgroup(scores, seed, by_estimator(counter)), "repeat_codes"
        return estimate_subgroup(scores, seed, estimators[method]), method


def yearly_studies(study: Study) -> Iterator[Study]:
    """None, unless the study asks for years."""
    if any("year" in names for names in study.strata.by):
        start, end = study.period.start, study.period.end
        for year in range(start.year, end.year + 1):
            days = Period(start=max(start, date(year, 1, 1)), end=min(end, date(year, 12, 31)))
            yield study.model_copy(update={"period": days})
