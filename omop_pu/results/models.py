"""The shape of results.json. Rates are proportions, and what is hidden or undefined is None."""

from typing import Annotated, Literal, Self

import pandas as pd
from pydantic import Field

from omop_pu.results.classes import FEATURES, Count, Estimated, Figure, Free, Private, Value
from omop_pu.results.counts import Counts, Population, SharedCounts, Warnings
from omop_pu.results.estimate import Contrast, Estimate
from omop_pu.study.model import Study

FORMAT_VERSION = 2

Verdict = Literal["supported", "caution", "not_estimable"]
Status = Literal["passed", "failed", "inconclusive", "not_run"]
Basis = Literal["records", "reference", "review"]
Measure = Literal["ratio", "odds", "difference", "rate"]
Levels = Free[dict[str, str]]

UNDEFINED = Contrast(direction="unclear")

# The methods that can lead where the user names none.
REPEATERS = "repeaters_and_pulscar"
REPEAT_CODES = "repeat_codes"
MIXTURE = "roc_mixture"
TWICE = "twice_coded"
PULSCAR = "pulscar"


def leading_estimator(method: str) -> str:
    """Name the estimator whose label removal stands behind a leading method."""
    return PULSCAR if method == REPEATERS else method


class Headline(Estimate):
    method: Free[str]
    """On records alone an estimator's name, `REPEATERS` or `TWICE`. Otherwise the basis."""
    basis: Free[Basis] = "records"
    range_only: Free[bool] = False
    """Only the limits are worth quoting: there is no repeat-code count, or they lie far apart."""
    release: Free[str | None] = None
    """The earlier release that computed it, if it could not be computed anew."""


class Standardised(Value):
    """Weighted to the study's standard population by sex and age."""

    coded: Estimate | None = None
    corrected: Estimate | None = None
    design_based: Estimate | None = None
    why_not: Free[str | None] = None


class Prevalence(Value):
    coded: Estimate = Estimate()
    corrected: Headline | None = None
    from_records: Headline | None = None
    """The estimate from records alone, whatever the basis of `corrected`."""
    from_answers: Headline | None = None
    """The estimate from charts and tests alone, so that a pool counts nothing twice."""
    design_based: Estimate | None = None
    design_based_sensitivity: Estimate | None = None
    design_based_ppv: Estimate | None = None
    """These three weight each chart's adjudicated answer by its chance of being drawn."""
    coding_sensitivity: Figure = None
    """The share of the cases who are coded."""
    coding_sensitivity_interval: Estimate | None = None
    positive_predictive_value: Figure = None
    """The share of the coded who are cases."""
    positive_predictive_value_interval: Estimate | None = None
    uncoded_cases: Estimate | None = None
    """An estimated number of persons."""
    standardised: Standardised | None = None


class Measured(Value):
    coded: Estimate | None = None
    corrected: Estimate | None = None


class Incidence(Value):
    """The new cases of a study with follow-up."""

    risk: Measured = Measured()
    """The cumulative incidence over `TimeAtRisk.risk_days`, with death competing."""
    rate: Measured = Measured()
    """For each person-year at risk."""
    person_years: Measured = Measured()
    earlier_cases: Estimate | None = None
    """The share of the persons who were cases before their time at risk, without a code."""
    sensitivity: Estimate | None = None
    specificity: Estimate | None = None
    positive_predictive_value: Estimate | None = None
    """These three are the codes' accuracy for new cases, among all the persons."""
    delay_days: Estimate | None = None
    """The median from onset to first code, among the coded new cases whose charts were read."""


class TimeAtRisk(Value):
    """What the risks and the contrasts of a study with follow-up refer to."""

    risk_days: Free[int]
    """The number of days at risk over which every risk is measured."""
    arms: Free[str | None] = None
    """The factor whose levels are the arms."""
    stated: Free[dict[str, tuple[float, float]]] = {}
    """The codes' sensitivity and PPV as stated, by arm. Without arms, under "all"."""


class Stratum(Value):
    levels: Levels
    population: Population
    prevalence: Prevalence = Prevalence()
    incidence: Incidence | None = None
    verdict: Free[Verdict]
    warnings: Warnings = []


class Contrasts(Value):
    coded: Contrast = UNDEFINED
    corrected: Contrast = UNDEFINED
    coding_sensitivity: Contrast = UNDEFINED


class Disparity(Value):
    """One group against another, from codes alone and corrected. A ratio needs a case in each."""

    coded_difference: Contrast | None = None
    corrected_difference: Contrast | None = None
    coded_ratio: Contrast | None = None
    corrected_ratio: Contrast | None = None


class Difference(Contrasts):
    """The stratum with `levels` less the `reference`, from which it differs in `factor` alone."""

    factor: Free[str]
    levels: Levels
    reference: Levels
    coded_ratio: Contrast | None = None
    corrected_ratio: Contrast | None = None
    design_based: Contrast | None = None
    design_based_ratio: Contrast | None = None
    standardised: Disparity | None = None
    """With both groups weighted to their joint mix of age and sex."""
    risk: Disparity | None = None
    rate: Disparity | None = None
    """With follow-up, these two take the place of the prevalence's contrasts."""


class Trend(Contrasts):
    """Ratios of the last of `years` to the first, among the persons with `levels`."""

    levels: Levels
    years: Free[list[int]]


class Characteristic(Value):
    """A row of Table 1: a group's persons, or a leading feature's carriers."""

    factor: Free[str]
    level: Free[str]
    persons: Count
    coded: Count
    uncoded_cases: Figure = None
    """An estimated number of persons."""
    coding_sensitivity: Estimate | None = None
    weighted_persons: Figure = None
    weighted_coded: Figure = None
    """With sampling weights, these two and `uncoded_cases` are sums of weights whose mean is 1."""
    smallest_group: Private[int | None] = None


class MeanAge(Value):
    """For each column of Table 1. The `others` are the unlabelled less the uncoded cases."""

    persons: Figure
    coded: Figure
    uncoded_cases: Figure
    others: Figure


class RemovalPoint(Value):
    """`removed` and `uncoded` are shares of all persons."""

    repeat: Free[int]
    removed: Estimated[float]
    uncoded: Estimated[float]


class Slope(Value):
    slope: Estimated[float]
    slope_lower: Estimated[float]
    slope_upper: Estimated[float]
    slope_standard_error: Figure = None


class LabelRemoval(Slope):
    intercept: Estimated[float]
    shrunk_slope: Estimated[float]
    corrected_prevalence: Figure
    why_not_corrected: Free[str | None]
    points: list[RemovalPoint]


class MethodResult(Value):
    display_name: Free[str] = ""
    citation: Free[str] = ""
    alpha: Figure = None
    prevalence: Figure = None
    corrected: Estimate | None = None
    """With the method's own sampling interval, if every code is right."""
    label_removal: LabelRemoval | None = None
    at_floor: Free[bool | None] = None
    details: Estimated[dict[str, int | float | str | list[int] | list[float] | None]] = {}
    error: Private[str | None] = None
    why_not: Free[str | None] = None
    """Why there is no estimate, in words that are safe to share."""


class Coding(Value):
    """The evidence on whether cases are coded at random."""

    repeat_codes_p_value: Figure = None
    selective: Free[bool | None] = None
    """Whether the repeat codes show that coding depends on the person, if they can tell."""
    weighted: Free[bool] = False
    thinning: Slope | None = None


class Leak(Value):
    features: Annotated[list[str], FEATURES]
    prevalence_without: Figure
    carriers: Private[list[int]] = []
    """For each feature, the persons who have it."""


class CheckRow(Value):
    code: Free[str]
    status: Free[Status]
    basis: Free[Basis] = "records"
    """The check counts toward the verdict only where the headline has this basis."""


class ScoreBin(Value):
    lower: Free[float]
    upper: Free[float]
    coded: Count
    unlabelled: Count


class FeatureRow(Value):
    """`coded` and `unlabelled` count the persons who carry the feature."""

    name: Free[str]
    concept_id: Free[int | None]
    importance: Estimated[float]
    coded: Count
    unlabelled: Count


class Classifier(Value):
    auc: Estimated[float]
    features: Free[int]
    score_bins: list[ScoreBin]
    top_features: list[FeatureRow]


class Source(Value):
    engine: Free[str]
    cdm_version: Free[str | None]
    vocabulary_version: Free[str | None]
    name: Free[str | None] = None


class Accuracy(Value):
    """Against a truth column, which no estimate reads. The last three are among the unlabelled."""

    prevalence: Figure = None
    alpha: Figure = None
    error: Figure = None
    """The headline over the true prevalence, less 1."""
    method_errors: Estimated[dict[str, float]] = {}
    """Each method's uncorrected prevalence over the true one, less 1."""
    auc: Figure = None
    average_precision: Figure = None
    brier_score: Figure = None


class RecordsOnly(Value):
    """What was said of the estimate from records alone, where answers have joined it."""

    verdict: Free[Verdict]
    warnings: Warnings


class ReviewBand(Value):
    name: Free[str]
    persons: Count
    reviewed: Count
    cases: Private[int | None]


class ChartReview(Value):
    """The charts, and the case model's figures with their answers in it."""

    sampled: Free[int]
    unreviewed: Count
    """Charts with no yes or no: those that are pending, unsure, unavailable or in dispute."""
    bands: list[ReviewBand]
    """The coded first, then the unlabelled from the highest scores down."""
    prevalence: Estimate | None
    positive_predictive_value: Estimate | None
    sensitivity: Estimate | None
    why_not: Free[dict[str, str]] = {}
    """For each estimate that is undefined, the words that follow "because"."""
    unavailable: Count = 0
    """Charts that could not be had, or that an adjudicator could not decide."""
    if_unavailable: Estimate | None = None
    """The prevalence if none of the unavailable charts is a case, and if all are, as its limits."""
    waves: Free[int] = 1
    within_groups: Free[bool] = False
    """Whether the charts were also drawn by the study's own groups."""
    two_phases: Free[bool] = False
    """Whether they count as a sample of those that a language model read."""
    targeted: Free[bool] = False
    """Whether a further wave was drawn from named groups alone."""
    condition: Free[str | None] = None
    """What the sheets told reviewers to look for, if the user named it."""
    yes_read_again: Figure = None
    no_read_again: Figure = None
    """Of the charts with this first answer, the share read twice, to the nearest tenth."""
    read_twice: Count = 0
    """Charts to which two or more reviewers answered yes or no."""
    answer_pairs: Private[list[int]] = []
    """Their pairs of answers: no and no, no and yes, yes and no, yes and yes."""
    agreement: Figure = None
    """The share of those pairs that agree, before adjudication."""
    kappa: Figure = None
    unresolved: Count = 0
    """The charts on which reviewers differ and nobody has adjudicated."""
    adjudicated: Count = 0
    from_profile: Count = 0
    """The charts whose answer rests on the profile alone, and not on the full chart."""
    reader_sensitivity: Estimate | None = None
    reader_specificity: Estimate | None = None
    """Of one reading. Without them, each answer was taken as true."""
    readers_stated: Free[bool] = False
    of_new_cases: Free[bool] = False
    """Whether `prevalence` is the share of the persons who are new cases."""
    release: Free[str | None] = None
    """The earlier release that computed these figures, if it did not keep the answers."""


class OddsPoint(Value):
    odds_ratio: Free[float]
    """The tested persons' odds of being cases, over those of the untested with the same records."""
    prevalence: Estimated[float]


class Reference(Value):
    """What a test or survey in the data says. The counts are of unlabelled persons."""

    tested: Count
    positive: Count
    sensitivity: Free[float]
    specificity: Free[float]
    overrules_codes: Free[bool | None]
    """False takes the coded as cases. None allows for false codes among those not positive."""
    prevalence: Estimate | None = None
    """With the tests and without any charts."""
    curve: list[OddsPoint] = []


class Algorithm(Value):
    """A phenotype algorithm's accuracy. On the basis "records" it rests on the model alone."""

    basis: Free[Basis]
    persons: Count
    sensitivity: Estimate | None = None
    specificity: Estimate | None = None
    ppv: Estimate | None = None
    npv: Estimate | None = None


class PlanRow(Value):
    charts: Free[int]
    """Further charts to review."""
    margin: Figure
    """Half the width of the 95% interval that is then expected, in the units of a prevalence."""
    relative_margin: Figure


class Term(Contrast):
    """A regression's corrected ratio or difference for one term."""

    of_codes: Contrast
    """The same if the coded were the cases."""
    design_based: Contrast | None = None
    """The same among the reviewed, each weighted by their chance of being drawn."""
    reference: Free[dict[str, str] | None] = None
    """The reference levels on which it depends, by factor. None if they were not stored."""
    counts: Private[list[int]] = []
    """What earlier releases stored for `smallest_group`: the persons below and above the term's
    mean, each uncoded and coded, and then the same by outcome."""


class Regression(Value):
    """A regression with the true status in it.

    Attributes
    ----------
    formula : str
        As it was given.
    measure : {"ratio", "odds", "difference", "rate"}
        What the terms are.
    persons, coded : int
        Those who have a value for every variable.
    terms : dict of str to Term
        Each one's `estimate`, `lower` and `upper`, the same `of_codes`, and its `reference` levels.
    hidden : bool
        Whether terms that rest on a small count are left out.
    with_data : bool
        Whether a file of further variables was given.
    binary : list of str
        The factors that are 1 for yes and 0 for no.
    """

    formula: Free[str]
    measure: Free[Measure]
    persons: Count
    coded: Count
    terms: dict[str, Term]
    hidden: Free[bool] = False
    with_data: Free[bool] = False
    binary: Free[list[str]] = []

    def to_frame(self) -> pd.DataFrame:
        """Give the terms as a data frame, with nothing hidden.

        Returns
        -------
        pandas.DataFrame
            A row for each term, with its `estimate`, `lower` and `upper`, and the same from the
            codes and by design, as in `coded_lower` and `design_based_lower`.
        """
        rows = {}
        for name, term in self.terms.items():
            others = {"coded": term.of_codes, "design_based": term.design_based or Estimate()}
            row = dict(zip(("estimate", "lower", "upper"), term.ends, strict=True))
            for kind, value in others.items():
                row |= zip((kind, f"{kind}_lower", f"{kind}_upper"), value.ends, strict=True)
            rows[name] = row
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("term")


class UsedPrior(Value):
    """A prior of the case model, on the scale of log odds."""

    of: Free[str]
    among: Free[Literal["uncoded", "coded"] | None] = None
    """Whose equation has the term. None for what is no term."""
    mean: Estimated[float]
    sd: Estimated[float]
    source: Free[str]


class Weights(Value):
    """A table's sampling weights."""

    column: Free[str]
    design_effect: Figure
    """Kish's: the factor by which their inequality raises the variance of a mean."""


class Variant(Value):
    """A sensitivity analysis: the study with some settings changed, and its main figures."""

    changes: Free[dict[str, str]] = {}
    """Its value of each setting in which it differs."""
    other_question: Free[str | None] = None
    """How its condition or period differs, so that the review's answers do not apply."""
    wider_than_review: Free[bool] = False
    """Whether it went without the answers because too many of its persons are not the study's."""
    population: Population = Population(persons=None, coded=None)
    prevalence: Prevalence = Prevalence()
    incidence: Incidence | None = None
    time_at_risk: TimeAtRisk | None = None
    differences: list[Difference] = []
    """With follow-up, the contrasts between its arms."""
    basis: Free[Basis | None] = None
    verdict: Free[Verdict | None] = None
    """These two are None if it failed."""
    warnings: Warnings = []
    error: Private[str | None] = None
    results: Private["Results | None"] = Field(default=None, exclude_if=lambda x: x is None)
    """All its results. Only the figures above are shared."""

    @property
    def failed(self) -> bool:
        return self.verdict is None

    def with_results(self, results: "Results") -> Self:
        """Give it the main figures of these results."""
        figures = {
            "population": Population(
                persons=results.population.persons, coded=results.population.coded
            ),
            "prevalence": results.prevalence,
            "incidence": results.incidence,
            "time_at_risk": results.time_at_risk,
            "differences": results.arm_contrasts,
            "basis": results.basis,
            "verdict": results.verdict,
            "warnings": results.warnings,
            "results": results,
        }
        return self.model_copy(update=figures)


class LanguageModel(Value):
    """A language model's reading of charts. Its yeses and noes are counted as a signal."""

    name: Free[str]
    prompt: Free[str]
    budget: Free[int | None] = None
    """In tokens for a chart. None where the site ran the model itself, on exported profiles."""
    quotes: Free[bool] = True
    """Whether a yes needed a quotation from the chart."""
    by_verdicts: Free[bool] = False
    """Whether any of people's charts were drawn by its verdicts."""
    charts: Count
    unsure: Count
    unread: Count
    unquoted: Count
    """Those of the unsure for which it said yes, with a quotation that the chart lacks."""
    cut: Count
    """The charts that were longer than the budget."""


class Fitted(Counts):
    """The part of the results that no chart can change."""

    format_version: Free[int] = FORMAT_VERSION
    name: Free[str]
    methods: dict[str, MethodResult] = {}
    headline_named: Free[bool] = False
    stated_ppv: Free[float | None] = None
    weights: Weights | None = None
    time_at_risk: TimeAtRisk | None = None
    favoured_method: Free[str | None] = None
    coding: Coding | None = None
    leak: Leak | None = None
    classifier: Classifier | None = None
    features_by_domain: Free[dict[str, int]] = {}
    truth: Accuracy | None = None
    language_model: LanguageModel | None = None
    study: Free[Study | None] = None
    source: Source | None = None
    site_digest: Free[str | None] = None
    seed: Free[int]
    versions: Free[dict[str, str]]


class Results(Fitted):
    """What a study found, as results.json holds it. It has every attribute of `Counts`.

    Rates are proportions. A value that is hidden or undefined is None.

    Attributes
    ----------
    verdict : {"supported", "caution", "not_estimable"}
        How far the estimate can be trusted. Records alone never give "supported".
    checks : list of CheckRow
        The checks behind the verdict.
    prevalence : Prevalence
        The `coded` and the `corrected` prevalence, and the codes' accuracy. With follow-up it is
        the share of the persons who are new cases, whatever their time at risk.
    incidence : Incidence or None
        With follow-up, the `risk` and the `rate`, each `coded` and `corrected`.
    time_at_risk : TimeAtRisk or None
        With follow-up, the `risk_days` over which risks are measured.
    methods : dict of str to MethodResult
        Each method's estimate, and how it fared under label removal.
    headline_named : bool
        Whether the user named the headline's method. Otherwise the evidence chose it.
    stated_ppv : float or None
        The codes' positive predictive value, if the user stated it.
    weights : Weights or None
        The column of sampling weights that every prevalence allows for. Counts are of rows.
    favoured_method : str or None
        The method that label removal favours.
    coding : Coding or None
        The evidence on whether cases are coded at random.
    leak : Leak or None
        The features that give the code away, and the prevalence without them.
    classifier : Classifier or None
        Its AUC, the distribution of its scores and its most important features.
    features_by_domain : dict of str to int
        The number of features from each domain.
    truth : Accuracy or None
        Accuracy against a table's truth column.
    language_model : LanguageModel or None
        The model that read charts: its `name` and `prompt`, and how many `charts` it was sent.
    review : ChartReview or None
        The charts that were drawn and read.
    review_plan : list of PlanRow
        The precision that more charts would buy.
    reference : Reference or None
        What a test or survey in the data says.
    records_only : RecordsOnly or None
        The verdict and warnings of the records, where the headline rests on answers.
    algorithms : dict of str to Algorithm
        The accuracy of each phenotype algorithm.
    signal_accuracy : dict of str to Algorithm
        The same of each signal among the persons whom it covers, where answers measure it.
    regressions : list of Regression
        Those that `regress` has added.
    strata, differences, trends : list
        The prevalence in each stratum, and the contrasts between strata and between years.
    evidence_steps : dict of str to Estimate
        The prevalence as the "tests", the "charts" and each "signal: NAME" join, in that order.
    priors : list of UsedPrior
        Those that the case model had.
    prior_sensitivity : dict of str to Estimate
        With answers, the prevalence if every prior's spread is "halved" or "doubled".
    variants : dict of str to Variant
        The sensitivity analyses, by name: what each `changes`, and its `prevalence`.
    characteristics, profile, mean_age, age_sd
        The rows of Table 1: the groups, any leading conditions and drugs, and the ages.
    name, study, source, site_digest, seed, versions, format_version
        What was asked, of which data, and with which software.
    """

    verdict: Free[Verdict]
    checks: list[CheckRow]
    prevalence: Prevalence = Prevalence()
    incidence: Incidence | None = None
    review: ChartReview | None = None
    review_plan: list[PlanRow] = []
    reference: Reference | None = None
    records_only: RecordsOnly | None = None
    algorithms: dict[str, Algorithm] = {}
    signal_accuracy: dict[str, Algorithm] = {}
    regressions: list[Regression] = []
    strata: list[Stratum] = []
    differences: list[Difference] = []
    trends: list[Trend] = []
    characteristics: list[Characteristic] = []
    profile: list[Characteristic] = []
    mean_age: MeanAge | None = None
    age_sd: MeanAge | None = None
    evidence_steps: dict[str, Estimate] = {}
    priors: list[UsedPrior] = []
    prior_sensitivity: dict[str, Estimate] = {}
    variants: dict[str, Variant] = {}

    @property
    def basis(self) -> Basis:
        """What the headline rests on. It is known even where the headline is hidden."""
        return next((each.basis for each in self.checks if each.basis != "records"), "records")

    @property
    def arm_contrasts(self) -> list[Difference]:
        """Each arm against the comparator, in a study with follow-up."""
        arms = self.time_at_risk.arms if self.time_at_risk else None
        return [each for each in self.differences if list(each.levels) == [arms]]


Variant.model_rebuild()


class SharedResults(Results, SharedCounts):
    """Results that have passed disclosure control, and hold nothing about any one person."""
