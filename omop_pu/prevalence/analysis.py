"""All that the results are built from, apart from the persons and the charts.

It is stored with a run, so that a chart review needs neither the database nor the fits.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from hashlib import sha256
from importlib.metadata import version
from typing import Self

import numpy as np
import pandas as pd
import xgboost
from pydantic import BaseModel
from scipy.special import expit
from threadpoolctl import threadpool_limits

from omop_pu.core.errors import EmptyPopulation, InputError, NobodyCoded
from omop_pu.estimation import METHODS, Scores
from omop_pu.estimation.scores import finite_logit
from omop_pu.fitting.coding import with_code_days
from omop_pu.fitting.fit import Fits
from omop_pu.fitting.inputs import Settings
from omop_pu.prevalence import records as rules
from omop_pu.prevalence.records import Records
from omop_pu.results.counts import Counts, Signal
from omop_pu.results.estimate import Estimate
from omop_pu.results.models import ChartReview, Difference, Fitted, Stratum, Trend
from omop_pu.study.groups import CARRIES, SIGNAL, factors_of, with_prefix
from omop_pu.study.model import Period, Study
from omop_pu.study.strata import USE_OF_CARE, Strata
from omop_pu.validation import bias_checks, checks
from omop_pu.validation.checks import BiasFactor, Check

PACKAGES = ("omop-pu", "numpy", "scipy", "scikit-learn", "statsmodels", "sqlglot")
CHECK_ORDER = (
    *("too_few_coded", "too_few_unlabelled", "no_signal", "headline_failed", "label_leak"),
    *("selective_coding", "rule_out_codes", "weak_signal", "slope_not_one", "methods_disagree"),
)


class Assumptions(BaseModel, frozen=True):
    """What the figures depend on, and the fits do not."""

    ppv: float = 1.0
    strata: Strata = Strata()
    min_age: int = 0
    columns: tuple[str, ...] = ()
    """A table's columns to stratify by, each alone."""
    weights: str | None = None
    """The name of a table's column of sampling weights."""
    sensitivity: float = 1.0
    specificity: float = 1.0
    overrules_codes: bool = False
    """These three are the reference test's."""

    @property
    def by(self) -> list[tuple[str, ...]]:
        return [*self.strata.distinct_by, *((name,) for name in self.columns)]

    @classmethod
    def of(cls, study: Study) -> Self:
        test = {"sensitivity", "specificity", "overrules_codes"}
        return cls(
            ppv=study.condition.positive_predictive_value,
            strata=study.strata,
            min_age=study.population.min_age,
            **(study.reference.model_dump(include=test) if study.reference else {}),
        )


@dataclass(frozen=True)
class Year:
    """One calendar year, as far as it could be read and scored."""

    year: int
    checks: tuple[Check, ...] = ()
    gap: tuple[float, float] | None = None
    """Its log odds less the whole period's, with the standard error."""
    alpha: tuple[float, float] | None = None
    """The leading method's own, with its standard error, where the year's fits give it."""

    @classmethod
    def of(
        cls, period: Period, found: Sequence[Check] = (), alpha: tuple[float, float] | None = None
    ) -> Self:
        year = period.start.year
        if (period.start, period.end) != (date(year, 1, 1), date(year, 12, 31)):
            found = [checks.warned("partial_year", year=year), *found]
        return cls(year, tuple(found), alpha=alpha)

    @classmethod
    def unread(cls, year: int, error: InputError) -> Self:
        causes = {EmptyPopulation: "year_without_persons", NobodyCoded: "year_without_codes"}
        return cls(year, (checks.warned(causes.get(type(error), "year_unreadable"), year=year),))


class PartResults(BaseModel, frozen=True):
    """The results of a review, and those by group and by year."""

    review: ChartReview | None = None
    strata: list[Stratum] = []
    differences: list[Difference] = []
    trends: list[Trend] = []


class Analysis(BaseModel, frozen=True):
    fitted: Fitted
    assumed: Assumptions
    checks: list[Check]
    """Of the estimate from records alone."""
    records: Records | None
    years: list[Year] = []
    as_stored: PartResults = PartResults()
    """Figures whose persons or answers are gone, and which are shown as they are."""


def yearly_periods(study: Study) -> Iterator[Period]:
    """None, unless the study asks for years."""
    if any("year" in names for names in study.strata.by):
        start, end = study.period.start, study.period.end
        for year in range(start.year, end.year + 1):
            yield Period(start=max(start, date(year, 1, 1)), end=min(end, date(year, 12, 31)))


def scored(persons: pd.DataFrame, fits: Fits) -> pd.DataFrame:
    """The persons with their scores, and with the leading features that each carries."""
    columns = {}
    if fits.carriers is not None:
        carried = zip(fits.leading_names, fits.carriers.T.view("int8"), strict=True)
        columns = {CARRIES + name: column for name, column in carried}
    for name, logits in (("score", fits.logits), ("testing_score", fits.testing_logits)):
        columns |= {} if logits is None else {name: expit(logits)}
    # Plain arrays would be copied.
    return persons.assign(
        **{k: pd.Series(x, persons.index, copy=False) for k, x in columns.items()}
    )


def scores_of(persons: pd.DataFrame) -> Scores:
    scores = persons["score"].to_numpy() if "score" in persons else np.full(len(persons), 0.5)
    return with_code_days(Scores(finite_logit(scores), persons["coded"].to_numpy()), persons)


@threadpool_limits.wrap(limits=1)
def analyse(
    described: Mapping[str, object],
    counts: Counts,
    persons: pd.DataFrame,
    fits: Fits,
    settings: Settings,
    assumed: Assumptions,
    years: Sequence[tuple[Year, pd.DataFrame | None]] = (),
) -> Analysis:
    """`described` are further fields of `Fitted`, such as its name. The persons are `scored`."""
    methods = {key: each.result for key, each in fits.methods.items()}
    if "code_days" not in persons and settings.headline != rules.REPEAT_CODES:
        methods.pop(rules.REPEAT_CODES, None)
    leak = fits.leak
    if leak and leak.prevalence_without:
        leak = leak.model_copy(update={"prevalence_without": assumed.ppv * leak.prevalence_without})
    fitted = Fitted.model_validate(
        {
            **dict(counts),
            **described,
            "signals": {
                name: Signal.of(values.to_numpy(float), persons["coded"].to_numpy(bool))
                for name, values in with_prefix(persons, SIGNAL).items()
            },
            "site_digest": site_digest(persons) if described.get("study") else None,
            "methods": methods,
            "headline_named": settings.headline is not None,
            "favoured_method": fits.favoured_method,
            "coding": fits.coding and fits.coding.evidence,
            "leak": leak,
            "classifier": fits.classifier,
            "seed": settings.seed,
            "versions": {each: version(each) for each in PACKAGES}
            | {"xgboost": xgboost.__version__},
        }
    )
    records, found = None, list(fits.checks)
    if settings.headline in methods:
        named = methods[settings.headline]
        failure = {"method": named.display_name, "error": named.error}
        found.append(checks.judged("headline_failed", bool(named.error), **failure))
    if fits.coding and checks.verdict_of(found) != "not_estimable":
        biases = [*fits.biases, _leak_bias(fitted, assumed.ppv)]
        # The count has done without a leak already.
        by_count = fits.coding.count and settings.headline in (None, rules.REPEAT_CODES)
        factors = [each.factor for each in (fits.biases if by_count else biases)]
        records = records_of(
            fitted, persons, assumed, settings.headline, fits.coding.count, factors
        )
        found += [each.stated(assumed.ppv * records.estimate) for each in biases]
        found += _coding_checks(fits, records, assumed.ppv)
    done = {check.code: check for check in found}
    every = [check for check in done.values() if check.code not in CHECK_ORDER]
    wanted = [code for code in CHECK_ORDER if code != "headline_failed" or settings.headline]
    every += [done.get(code, Check(code, "not_run")) for code in wanted]
    beside = _beside(fitted, records, persons, years)
    return Analysis(fitted=fitted, assumed=assumed, checks=every, records=records, years=beside)


def site_digest(persons: pd.DataFrame) -> str:
    """Tells one site's persons from another's. Only a guess at all of them could be confirmed."""
    # The ages and days keep it from giving the exact counts away where ids run from 1.
    rows, digest = persons.filter(["person_id", "age", "observed_days", "coded"]), sha256()
    for start in range(0, len(rows), 100_000):
        digest.update(rows.iloc[start : start + 100_000].to_numpy("<f8").tobytes())
    return digest.hexdigest()[:8]


def records_of(
    fitted: Fitted,
    persons: pd.DataFrame,
    assumed: Assumptions,
    named: str | None,
    count: Estimate | None,
    biases: Sequence[float],
) -> Records:
    """The term of the case model that the records give."""
    found = {key: x.corrected.ends[0] for key, x in fitted.methods.items() if x.corrected}
    if named in fitted.methods and (raw := fitted.methods[named].prevalence):
        # A method that fails label removal leads only where it is named, and then uncorrected.
        found.setdefault(named, raw)
    coded = float(persons["coded"].mean())
    # A classifier that reads the label cannot sharpen the count.
    leaks = bool(fitted.leak and fitted.leak.prevalence_without)
    at_random = fitted.coding is not None and fitted.coding.selective is False and not leaks
    method = named or rules.leading_method(coded, found.get(rules.MIXTURE), count, at_random)
    records = rules.from_records(coded, method, found, count, biases)
    records = replace(records, at_random=at_random and method != rules.REPEAT_CODES)
    # Visits include the coded ones, so a count within a level of them is biased.
    groups = factors_of(persons, assumed.strata.age_groups).drop(
        columns=USE_OF_CARE, errors="ignore"
    )
    return replace(
        records, groups=rules.group_cases(records, scores_of(persons), groups, fitted.seed)
    )


def _leak_bias(fitted: Fitted, ppv: float) -> BiasFactor:
    leak, found = fitted.leak, [x.prevalence for x in fitted.methods.values() if x.prevalence]
    if not (leak and leak.prevalence_without and found):
        return BiasFactor(Check("label_leak", "passed"))
    check = bias_checks.leak_check(leak.features, leak.prevalence_without)
    return BiasFactor(check, leak.prevalence_without / (ppv * found[0]))


def _coding_checks(fits: Fits, records: Records, ppv: float) -> Iterator[Check]:
    assert fits.coding is not None
    evidence = fits.coding.evidence
    if fits.coding.obstacle == "copied":
        yield checks.warned("codes_copied_forward")
    unequal = [name for name, own in records.groups.items() if own.unequal > 0.5]
    yield (selection := bias_checks.selection_check(evidence.selective, evidence.thinning, unequal))
    # Rule-outs cannot be told from selective coding, and that warning says so.
    if rule_outs := fits.coding.rule_outs:
        masked = rule_outs.status == selection.status == "failed"
        yield Check(rule_outs.code, "inconclusive") if masked else rule_outs
    leading = fits.methods.get(records.method)
    if leading and leading.slope_check:
        yield leading.slope_check
    if leading and leading.slope_check and (own := leading.result.corrected):
        others = {
            METHODS[key].display_name: ppv * (other.result.prevalence or 0)
            for key in (rules.MIXTURE, "pulscar")
            if (other := fits.methods.get(key)) and other is not leading and other.slope_check
        }
        if others:
            yield bias_checks.agreement_check(Estimate.of(ppv * own.ends), others)


def _beside(
    fitted: Fitted,
    records: Records | None,
    persons: pd.DataFrame,
    years: Sequence[tuple[Year, pd.DataFrame | None]],
) -> list[Year]:
    """Set each year beside the period, by the period's method."""
    method = records.method if records else rules.TWICE
    read = [(year, own) for year, own in years if own is not None and own["coded"].any()]
    if method != rules.TWICE:
        # Twice the coded alone needs no score.
        read = [each for each in read if checks.verdict_of(each[0].checks) != "not_estimable"]
    if not read:
        return [year for year, _ in years]
    if method in METHODS and not METHODS[method].leads_by_evidence:
        whole = rules.Alpha(fitted.methods[method].alpha or 0, 0, persons["coded"].mean())
        alphas = {
            year.year: rules.Alpha(*year.alpha, own["coded"].mean())
            for year, own in read
            if year.alpha
        }
    else:
        scores = [scores_of(own) for _, own in read]
        whole, *found = rules.year_alphas(method, scores_of(persons), scores, fitted.seed)
        alphas = {year.year: alpha for (year, _), alpha in zip(read, found, strict=True)}
    counted = bool(records and records.counted)
    gaps = dict(zip(alphas, rules.year_gaps(whole, list(alphas.values()), counted), strict=True))
    return [replace(year, gap=gaps.get(year.year)) for year, _ in years]
