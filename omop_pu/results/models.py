"""The shape of results.json. Proportions, not percent; hidden or undefined is None."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict

from omop_pu.core.notice import Notice
from omop_pu.results.review import ChartReview
from omop_pu.results.warnings import worded
from omop_pu.study.model import Study

FORMAT_VERSION = 1

Verdict = Literal["supported", "caution", "not_estimable"]
Warnings = list[Annotated[Notice, AfterValidator(worded)]]


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, from_attributes=True)


class AttritionRow(Value):
    reason: str
    excluded: int | None
    remaining: int | None


class CodeRow(Value):
    code: str
    persons: int | None


class Population(Value):
    persons: int | None
    coded: int | None
    coded_before_window: int | None = None
    codes: list[CodeRow] = []


class Counts(Value):
    """Who is in the study, before any model is fitted."""

    population: Population
    attrition: list[AttritionRow] = []
    warnings: Warnings = []
    min_cell_count: int = 0
    """Counts from 1 up to, but not including, this number have been hidden."""
    round_counts_to: int = 0
    """Counts have been rounded to the nearest multiple of this, unless it is 0."""


class Estimate(Value):
    estimate: float | None = None
    lower: float | None = None
    upper: float | None = None
    standard_error: float | None = None


class Headline(Estimate):
    method: str


class CurvePoint(Value):
    gamma: float
    prevalence: float


class Range(Value):
    lower: float
    upper: float


class Plausible(Range):
    """From the headline's lower limit to the upper limit under an assumed `gamma`."""

    headline_gamma: float
    gamma: float
    curve: list[CurvePoint]


class Standardised(Value):
    """Weighted to the study's standard population by sex and age."""

    coded: Estimate | None = None
    corrected: Estimate | None = None
    plausible: Range | None = None
    why_not: str | None = None
    smallest_count: int | None = None
    """The smallest count of persons that these figures could give back. Never shared."""


class Prevalence(Value):
    coded: Estimate
    corrected: Headline | None = None
    plausible: Plausible | None = None
    coding_sensitivity: float | None = None
    coding_sensitivity_interval: Range | None = None
    positive_predictive_value: float = 1.0
    """As the study assumed it."""
    standardised: Standardised | None = None


class Stratum(Value):
    levels: dict[str, str]
    population: Population
    prevalence: Prevalence
    verdict: Verdict
    warnings: Warnings = []


class Contrast(Estimate):
    direction: Literal["higher", "lower", "unclear"]
    """Unclear where the interval holds the value that means no difference."""

    @classmethod
    def of(cls, estimate: float, lower: float, upper: float, no_difference: float) -> Self:
        side = (
            "higher" if lower > no_difference else "lower" if upper < no_difference else "unclear"
        )
        return cls.model_validate(
            {"estimate": estimate, "lower": lower, "upper": upper, "direction": side}
        )


class Contrasts(Value):
    coded: Contrast
    corrected: Contrast
    coding_sensitivity: Contrast


class Difference(Contrasts):
    """The stratum with `levels` less the `reference`, from which it differs in `factor` alone."""

    factor: str
    levels: dict[str, str]
    reference: dict[str, str]


class Trend(Contrasts):
    """Ratios of the last of `years` to the first, among the persons with `levels`."""

    levels: dict[str, str]
    years: list[int]


class Characteristic(Value):
    """A row of the table that sets the coded beside the probable uncoded cases."""

    factor: str
    level: str
    persons: int | None
    coded: int | None
    uncoded_cases: float | None
    """An estimated number of persons."""


class RemovalPoint(Value):
    """`removed` and `uncoded` are shares of all persons."""

    repeat: int
    removed: float
    uncoded: float


class Slope(Value):
    slope: float
    slope_lower: float
    slope_upper: float


class LabelRemoval(Slope):
    intercept: float
    shrunk_slope: float
    corrected_prevalence: float | None
    why_not_corrected: str | None
    points: list[RemovalPoint]


class MethodResult(Value):
    display_name: str = ""
    citation: str = ""
    alpha: float | None = None
    prevalence: float | None = None
    label_removal: LabelRemoval | None = None
    at_floor: bool | None = None
    details: dict[str, int | float | str | list[int] | list[float]] = {}
    error: str | None = None


class GroupRow(Value):
    factor: str
    level: str
    sensitivity: Estimate


class Coding(Value):
    """The evidence on whether cases are coded at random."""

    repeat_codes_p_value: float | None
    weighted: bool
    thinning: Slope | None
    capture_recapture: Estimate | None
    groups: list[GroupRow]


class Leak(Value):
    features: list[str]
    prevalence_without: float
    carriers: list[int] = []
    """For each feature, the persons who have it. Empty in shared results."""


class CheckRow(Value):
    code: str
    status: Literal["passed", "failed", "not_run"]


class ScoreBin(Value):
    lower: float
    upper: float
    coded: int
    unlabelled: int


class FeatureRow(Value):
    """`coded` and `unlabelled` count the persons who carry the feature."""

    name: str
    concept_id: int | None
    importance: float
    coded: int | None
    unlabelled: int | None


class Classifier(Value):
    auc: float
    features: int
    score_bins: list[ScoreBin]
    top_features: list[FeatureRow]


class Source(Value):
    engine: str
    cdm_version: str | None
    vocabulary_version: str | None


class Accuracy(Value):
    """Against a truth column, which no estimate reads. The last three are among the unlabelled."""

    prevalence: float | None
    alpha: float | None
    error: float | None
    """The headline over the true prevalence, less 1."""
    method_errors: dict[str, float] = {}
    """Each method's uncorrected prevalence over the true one, less 1."""
    auc: float | None
    average_precision: float | None
    brier_score: float | None


class Results(Counts):
    format_version: int = FORMAT_VERSION
    name: str
    verdict: Verdict
    checks: list[CheckRow]
    prevalence: Prevalence
    methods: dict[str, MethodResult] = {}
    favoured_method: str | None = None
    coding: Coding | None = None
    leak: Leak | None = None
    classifier: Classifier | None = None
    features_by_domain: dict[str, int] = {}
    truth: Accuracy | None = None
    review: ChartReview | None = None
    strata: list[Stratum] = []
    differences: list[Difference] = []
    trends: list[Trend] = []
    characteristics: list[Characteristic] = []
    study: Study | None = None
    source: Source | None = None
    seed: int
    versions: dict[str, str]
