"""What a chart review adds to the results. Hidden or undefined is None."""

from typing import Annotated

from omop_pu.results.classes import (
    COUNT,
    DERIVED,
    FREE,
    INHERITED,
    NESTED,
    SETTING,
    STANDARD_ERROR,
    Value,
)

ESTIMATES = {
    "prevalence": "Prevalence from the charts",
    "positive_predictive_value": "Positive predictive value of the codes",
    "sensitivity": "Sensitivity of the codes",
}


class ReviewEstimate(Value):
    estimate: Annotated[float, INHERITED]
    lower: Annotated[float, INHERITED]
    upper: Annotated[float, INHERITED]
    standard_error: Annotated[float | None, STANDARD_ERROR] = None

    def __str__(self) -> str:
        estimate, lower, upper = (
            f"{100 * share:.2g}%" if 0 < share < 0.01 else f"{share:.1%}"
            for share in (self.estimate, self.lower, self.upper)
        )
        return f"{estimate} (95% interval {lower} to {upper})"


class ReviewBand(Value):
    name: Annotated[str, FREE]
    persons: Annotated[int | None, COUNT]
    reviewed: Annotated[int | None, COUNT]
    cases: Annotated[int | None, COUNT]


class Bounds(Value):
    lower: Annotated[float, INHERITED]
    upper: Annotated[float, INHERITED]


class ChartReview(Value):
    sampled: Annotated[int, SETTING]
    unreviewed: Annotated[int | None, COUNT]
    """Charts that were left blank, marked unsure or deleted from the sheet."""
    bands: Annotated[list[ReviewBand], NESTED]
    """The coded first, then the unlabelled from the highest scores down."""
    prevalence: Annotated[ReviewEstimate | None, DERIVED]
    positive_predictive_value: Annotated[ReviewEstimate | None, DERIVED]
    sensitivity: Annotated[ReviewEstimate | None, DERIVED]
    why_not: Annotated[dict[str, str], FREE] = {}
    """For each estimate that is undefined, the words that follow "because"."""
    unavailable: Annotated[int | None, COUNT] = 0
    """Of the `unreviewed`, the charts that could not be had."""
    if_unavailable: Annotated[Bounds | None, DERIVED] = None
    """The prevalence if none of the unavailable charts is a case, and if all are."""
    bounds: Annotated[dict[str, Bounds], DERIVED] = {}
    """In shared results, a coarser statement for each estimate that is hidden."""
    waves: Annotated[int, SETTING] = 1
    read_twice: Annotated[int | None, COUNT] = 0
    """Charts to which two or more reviewers answered yes or no."""
    answer_pairs: Annotated[list[int], COUNT] = []
    """Their pairs of answers: no and no, no and yes, yes and no, yes and yes. Never shared."""
    agreement: Annotated[float | None, DERIVED] = None
    """The share of those pairs that agree, before adjudication."""
    kappa: Annotated[float | None, DERIVED] = None
    unresolved: Annotated[int | None, COUNT] = 0
    """Of the `unreviewed`, the charts on which reviewers differ and nobody has adjudicated."""

    def findings(self) -> list[tuple[str, ReviewEstimate | str]]:
        """Each estimate's title with its value, or with the reason that there is none."""
        return [
            (title, getattr(self, name) or self._gap(name)) for name, title in ESTIMATES.items()
        ]

    def hides_an_estimate(self) -> bool:
        return any(getattr(self, name) is None and name not in self.why_not for name in ESTIMATES)

    def _gap(self, name: str) -> str:
        if name in self.why_not:
            return f"cannot be estimated, because {self.why_not[name]}"
        if found := self.bounds.get(name):
            ends = f"{100 * found.lower:.3g}% and {100 * found.upper:.3g}%"
            return f"between {ends} (more would give back a small count)"
        return "hidden, because it would give back a small count"
