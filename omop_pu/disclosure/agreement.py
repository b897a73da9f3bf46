"""Hides the figures of a review's agreement that would give back a small number of charts."""

from collections.abc import Callable

from omop_pu.results.review import ChartReview

DECIMALS = 2


def suppress_agreement(review: ChartReview, small: Callable[[int], bool]) -> ChartReview:
    """`review` has its exact counts."""
    cells, twice, unresolved = review.answer_pairs, review.read_twice, review.unresolved or 0
    if twice == 0:
        return review
    if not cells:
        hidden = ("read_twice", "agreement", "kappa", "unresolved")
        return review.model_copy(update=dict.fromkeys(hidden))
    differing, alike = cells[1] + cells[2], cells[0] + cells[3]
    unanswered = (review.unreviewed or 0) - unresolved
    # For each figure, the counts that it gives back, alone or by subtraction.
    gives_back = {
        "read_twice": [twice or 0, review.sampled - (twice or 0), (twice or 0) - unresolved],
        "agreement": [differing, alike],
        "kappa": cells,
        "unresolved": [unresolved, differing - unresolved]
        + ([unanswered, unanswered - (review.unavailable or 0)] if unresolved else []),
    }
    shown = {
        name: None if value is None or any(map(small, gives_back[name])) else round(value, DECIMALS)
        for name, value in review
        if name in gives_back
    }
    return review.model_copy(update=shown)
