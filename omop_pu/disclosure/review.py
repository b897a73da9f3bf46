"""Hides a chart review's small counts.

Its estimates are weighted sums of a few whole numbers, so anyone who knows the weights can search
for the counts. Hiding a cell is not enough: the weights or the estimates must go too.
"""

from collections.abc import Callable

from omop_pu.results.review import ESTIMATES, ChartReview, ReviewBand, ReviewEstimate

DECIMALS = 3


def suppress_review(
    review: ChartReview, small: Callable[[int], bool], coded_is_hidden: bool
) -> ChartReview:
    def unsafe(band: ReviewBand) -> bool:
        persons, reviewed, cases = band.persons or 0, band.reviewed or 0, band.cases or 0
        return any(map(small, (persons, reviewed, cases, reviewed - cases)))

    few_unreviewed = small(review.unreviewed or 0)
    if not (coded_is_hidden or few_unreviewed or any(map(unsafe, review.bands))):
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
            "bands": [] if coded_is_hidden else bands,
            **{n: None if n in hidden else _rounded(getattr(review, n)) for n in ESTIMATES},
        }
    )


def _rounded(value: ReviewEstimate | None) -> ReviewEstimate | None:
    """A float's last digits would give away the fractions that it was summed from."""
    if value is None:
        return None
    ends = value.model_dump(exclude_none=True)
    return ReviewEstimate(
        **{name: round(x, DECIMALS) if x >= 0.01 else float(f"{x:.2g}") for name, x in ends.items()}
    )
