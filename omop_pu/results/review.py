"""What a chart review adds to the results. Hidden or undefined is None."""

from pydantic import BaseModel, ConfigDict

ESTIMATES = {
    "prevalence": "Prevalence from the charts",
    "positive_predictive_value": "Positive predictive value of the codes",
    "sensitivity": "Sensitivity of the codes",
}


class _Value(BaseModel):
    model_config = ConfigDict(frozen=True, from_attributes=True)


class ReviewEstimate(_Value):
    estimate: float
    lower: float
    upper: float
    standard_error: float | None = None

    def __str__(self) -> str:
        estimate, lower, upper = (
            f"{100 * share:.2g}%" if 0 < share < 0.01 else f"{share:.1%}"
            for share in (self.estimate, self.lower, self.upper)
        )
        return f"{estimate} (95% interval {lower} to {upper})"


class ReviewBand(_Value):
    name: str
    persons: int | None
    reviewed: int | None
    cases: int | None


class ChartReview(_Value):
    sampled: int
    unreviewed: int | None
    """Charts that were left blank, marked unsure or deleted from the sheet."""
    bands: list[ReviewBand]
    """The coded first, then the unlabelled from the highest scores down."""
    prevalence: ReviewEstimate | None
    positive_predictive_value: ReviewEstimate | None
    sensitivity: ReviewEstimate | None
    why_not: dict[str, str] = {}
    """For each estimate that is undefined, the words that follow "because"."""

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
        return "hidden, because it would give back a small count"
