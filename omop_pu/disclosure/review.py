"""Hides a chart review's small counts.

Its estimates are weighted sums of a few whole numbers, so anyone who knows the weights can search
for the counts. Hiding a cell is not enough: the weights or the estimates must go too.
"""

from collections.abc import Callable
from math import ceil, floor, log2
from typing import TypeVar

from omop_pu.disclosure.digits import significant
from omop_pu.results.classes import Value
from omop_pu.results.review import ESTIMATES, Bounds, ChartReview, ReviewBand, ReviewEstimate
from omop_pu.stats.intervals import wilson_limits

DECIMALS, STEP = 3, 0.05
ENDS = ("estimate", "lower", "upper")

Shown = TypeVar("Shown", bound=Value | None)


def suppress_review(
    review: ChartReview, small: Callable[[int], bool], coded_is_hidden: bool
) -> ChartReview:
    def unsafe(band: ReviewBand) -> bool:
        persons, reviewed, cases = band.persons or 0, band.reviewed or 0, band.cases or 0
        return any(map(small, (persons, reviewed, cases, reviewed - cases)))

    unreviewed, unavailable = review.unreviewed or 0, review.unavailable or 0
    few_unreviewed = small(unreviewed)
    few_unavailable = small(unavailable) or small(unreviewed - unavailable)
    if not (coded_is_hidden or few_unreviewed or few_unavailable or any(map(unsafe, review.bands))):
        return review
    coded, *unlabelled = review.bands
    pooled = ReviewBand(
        name="Unlabelled",
        **{
            field: sum(getattr(band, field) for band in unlabelled)
            for field in ("persons", "reviewed", "cases")
        },
    )
    hidden: set[str] = set()
    if coded_is_hidden or unsafe(coded):
        # Prevalence times sensitivity, over the coded prevalence, is the predictive value.
        hidden |= {"positive_predictive_value", "sensitivity"}
    # Pooling hides the weights only where there are several bands to pool.
    if coded_is_hidden or unsafe(pooled) or len(unlabelled) < 2:
        hidden |= {"prevalence", "sensitivity"}

    rows = [coded, pooled]
    # The sample's size less one row's charts is the other's.
    hide_reviewed = few_unreviewed or any(small(row.reviewed or 0) for row in rows)
    bands = [
        ReviewBand(
            name=row.name,
            persons=row.persons,
            reviewed=None if hide_reviewed else row.reviewed,
            cases=None if unsafe(row) else row.cases,
        )
        for row in rows
    ]
    return review.model_copy(
        update={
            "unreviewed": None if few_unreviewed else review.unreviewed,
            "unavailable": None if few_unavailable else review.unavailable,
            "if_unavailable": None
            if "prevalence" in hidden
            else to_decimals(review.if_unavailable),
            "bounds": {} if coded_is_hidden else _bounds(review, hidden, small),
            "bands": [] if coded_is_hidden else bands,
            **{n: None if n in hidden else to_decimals(getattr(review, n)) for n in ESTIMATES},
        }
    )


def to_decimals(value: Shown) -> Shown:
    """A float's last digits would give away the fractions that it was summed from."""
    if value is None:
        return value
    ends = {name: x for name, x in value if name in ENDS and x is not None}
    return value.model_copy(
        update={
            name: round(x, DECIMALS) if x >= 0.01 else significant(x, 2) for name, x in ends.items()
        }
    )


def outward(lower: float, upper: float, step: float = STEP) -> Bounds:
    ends = floor(lower / step) * step, min(1.0, ceil(upper / step) * step)
    return Bounds(lower=round(ends[0], 12), upper=round(ends[1], 12))


def possible_cases(band: ReviewBand, small: Callable[[int], bool]) -> list[int]:
    """Every number of cases that would have been hidden for the same reason as the band's own."""
    reviewed, cases = band.reviewed or 0, band.cases or 0

    def reason(count: int) -> tuple[bool, bool]:
        return small(count), small(reviewed - count)

    return [n for n in range(reviewed + 1) if reason(n) == reason(cases) or small(reviewed)]


def _bounds(
    review: ChartReview, hidden: set[str], small: Callable[[int], bool]
) -> dict[str, Bounds]:
    """Each holds the 95% interval, and is much the same whatever the hidden count is."""
    coded, found, bounds = review.bands[0], review.prevalence, {}
    ppv: Bounds | ReviewEstimate | None = review.positive_predictive_value
    if "positive_predictive_value" in hidden and coded.reviewed:
        cases = possible_cases(coded, small)
        ends = (
            wilson_limits(cases[0], coded.reviewed)[0],
            wilson_limits(cases[-1], coded.reviewed)[1],
        )
        ppv = bounds["positive_predictive_value"] = outward(*ends)
    if found is None or not found.estimate:
        return bounds
    limits: Bounds | ReviewEstimate = to_decimals(found)
    if "prevalence" in hidden:
        # Powers of two, which are as coarse for a rare condition as for a common one.
        lower = 2.0 ** floor(log2(found.lower * 100)) / 100 if found.lower > 0 else 0.0
        upper = min(1.0, 2.0 ** ceil(log2(found.upper * 100)) / 100)
        limits = bounds["prevalence"] = Bounds(lower=lower, upper=upper)
    if "sensitivity" in hidden and ppv and review.sensitivity:
        share = significant((coded.persons or 0) / sum(b.persons or 0 for b in review.bands), 2)
        bounds["sensitivity"] = outward(
            0.95 * ppv.lower * share / limits.upper,
            1.05 * ppv.upper * share / (limits.lower or 1e-9),
        )
    return bounds
