"""Scores one calendar year as a study of its own, so that its matrix need not be kept."""

from collections.abc import Iterator
from datetime import date
from functools import partial

from threadpoolctl import threadpool_limits

from omop_pu.analysis.coding import CodingEvidence
from omop_pu.analysis.inputs import Inputs, Year
from omop_pu.estimation import Scorer
from omop_pu.study.model import Period, Study
from omop_pu.validation import checks
from omop_pu.validation.bias_checks import selection_check
from omop_pu.validation.workers import Workers


def yearly_studies(study: Study) -> Iterator[Study]:
    """None, unless the study asks for years."""
    if any("year" in names for names in study.strata.by):
        start, end = study.period.start, study.period.end
        for year in range(start.year, end.year + 1):
            days = Period(start=max(start, date(year, 1, 1)), end=min(end, date(year, 12, 31)))
            yield study.model_copy(update={"period": days})


def score_year(study: Study, inputs: Inputs, seed: int, workers: Workers) -> Year:
    period, labels = study.period, inputs.persons["coded"].to_numpy(dtype=bool)
    year, found = period.start.year, []
    if (period.start, period.end) != (date(year, 1, 1), date(year, 12, 31)):
        message = (
            f"The period covers only part of {year}, so it has fewer codes than a whole year, and "
            "is left out of the trend. Start and end the period with a calendar year."
        )
        found.append(checks.Check("partial_year", "failed", message))
    if checks.verdict_of(checks.size_checks(labels)) == "not_estimable":
        return Year(year, inputs.persons, None, tuple(found))
    with threadpool_limits(1):
        scorer = Scorer().tuned(inputs.matrix, labels, seed, partial(workers.fit, f"Tuning {year}"))
        run = partial(workers.fit, f"Fitting {year}")
        evidence = CodingEvidence(inputs, scorer.score(inputs.matrix, labels, seed, run=run))
    if evidence.missed_odds:
        found.append(selection_check(True, None, ()))
    return Year(year, inputs.persons, evidence.weighted_scores, tuple(found))


def unread_year(year: int, reason: str) -> Year:
    return Year(year, None, None, (checks.Check("too_few_coded", "failed", f"{year}: {reason}"),))
