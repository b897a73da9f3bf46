"""Builds the results, once, from an analysis, its persons and any charts."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from threadpoolctl import threadpool_limits

from omop_pu.estimation.inputs import Flags, Floats
from omop_pu.prevalence import truth
from omop_pu.prevalence.analysis import Analysis, Year
from omop_pu.prevalence.breakdown import Breakdown, summary
from omop_pu.prevalence.characteristics import accuracies, table_one
from omop_pu.prevalence.charts import Charts
from omop_pu.prevalence.levels import EDGE
from omop_pu.prevalence.model import (
    Answers,
    CaseModel,
    Covariates,
    codes_as_cases,
    fit_case_model,
    model_with_levels,
)
from omop_pu.prevalence.records import vague_prior
from omop_pu.prevalence.sample import Sample
from omop_pu.prevalence.strata import Part, Stratifier
from omop_pu.prevalence.tests import Registry, Tests, outside_tests, reference_of, tests_of
from omop_pu.results.estimate import Estimate
from omop_pu.results.models import Basis, CheckRow, RecordsOnly, Results
from omop_pu.results.warnings import pack_notices
from omop_pu.study.groups import ALGORITHM, SIGNAL, factors_of, with_prefix
from omop_pu.validation import checks
from omop_pu.validation.checks import Check

# Copies of persons narrow every interval, whatever it rests on.
FAULTS_OF_ANY_BASIS = ("duplicate_persons",)


@threadpool_limits.wrap(limits=1)
def build_results(
    analysis: Analysis,
    persons: pd.DataFrame,
    years: Mapping[int, pd.DataFrame],
    charts: Charts | None = None,
    cases: Flags | None = None,
    outside: Registry | None = None,
) -> tuple[Results, Floats | None]:
    """Gives each person's probability too. `cases` are a known truth, which only judges them."""
    fitted, assumed, as_stored = analysis.fitted, analysis.assumed, analysis.as_stored
    factors = factors_of(persons, assumed.strata.age_groups)
    tests, read = answers_for(analysis, persons, charts, outside)
    with_tests = persons, assumed
    if outside is not None and "reference" not in persons:
        with_tests = outside.persons, outside_tests(outside, factors)[1]
    basis: Basis = "review" if read else "reference" if tests.answers else "records"

    def fit(*answers: Answers | None, given: Analysis = analysis) -> Breakdown:
        return Breakdown(persons, factors, case_model(given, persons, factors, answers))

    alone = fit() if analysis.records else None
    tested = fit(*tests.answers) if tests.answers else None
    full = fit(*tests.answers, read) if read else tested or alone
    period = Part(full or Breakdown(persons, factors, codes_as_cases(persons)), alone, bool(full))
    if basis != "records":
        vague = analysis.model_copy(update={"records": None})
        own = fit(*tests.answers, read, given=vague) if alone else full
        period = period._replace(from_answers=own)
    assert period.breakdown is not None
    answered = np.zeros(len(persons), dtype=bool)
    for each in filter(None, (*tests.answers, read)):
        answered |= np.isfinite(each.values)
    stratifier = Stratifier(analysis, basis, period, answered)
    prevalence, probabilities = stratifier.total(), full.model.probabilities if full else None

    of_records = list(analysis.checks)
    if records := analysis.records:
        of_records.append(checks.warned("records_alone" + ".no_count" * (not records.counted)))
    counting, of_charts = of_records, list(charts.checks(prevalence.corrected)) if charts else []
    if basis != "records" and prevalence.corrected:
        counting = [*of_charts, *tests.checks, checks.precision_check(prevalence.corrected)]
        counting += [each for each in of_records if each.code in FAULTS_OF_ANY_BASIS]
    others = [each for each in analysis.checks if each not in counting]
    warnings = checks.warnings_of([*counting, *of_charts]) + fitted.warnings
    warnings += [*tests.refusals, *pack_notices(fitted.study)]

    review, if_unavailable = as_stored.review, None
    if charts and read and charts.unavailable.any():
        ends = (charts.if_unavailable(case).answers() for case in (False, True))
        lower, upper = (fit(*tests.answers, each).model.probabilities for each in ends)
        if_unavailable = Estimate(lower=lower.mean(), upper=upper.mean())
    if charts:
        review = charts.summary(prevalence, if_unavailable)
    sample = charts.sample if charts else undrawn_sample(analysis, persons)
    from_tests = (summary(tested.total().corrected), tested.model.probabilities) if tested else ()
    parts = [_year(analysis, period, year, years.get(year.year)) for year in analysis.years]
    strata = stratifier.strata(parts, counting)
    misses = None
    if cases is not None and probabilities is not None:
        misses = (probabilities - cases)[~persons["coded"].to_numpy(dtype=bool)]
    found = {
        "warnings": warnings,
        "verdict": checks.verdict_of(counting),
        "checks": [CheckRow(code=each.code, status=each.status, basis=basis) for each in counting]
        + [CheckRow(code=each.code, status=each.status) for each in others],
        "prevalence": prevalence,
        "review": review,
        "review_plan": sample.plan(charts.values if charts else None, records),
        "reference": reference_of(*with_tests, *from_tests),
        "records_only": None if basis == "records" else _records_only(of_records),
        "algorithms": accuracies(period.breakdown, ALGORITHM, period.modelled, basis),
        "signal_accuracy": accuracies(period.breakdown, SIGNAL, True, basis)
        if basis != "records"
        else {},
        "truth": fitted.truth and truth.with_model(fitted.truth, prevalence.corrected, misses),
        **{
            x: getattr(strata, x) + getattr(as_stored, x)
            for x in ("strata", "differences", "trends")
        },
        **table_one(period.breakdown, period.modelled, fitted.study),
    }
    return Results.model_validate(dict(fitted) | found), probabilities


def answers_for(
    analysis: Analysis, persons: pd.DataFrame, charts: Charts | None, outside: Registry | None
) -> tuple[Tests, Answers | None]:
    """The tests that count, and the charts."""
    factors = factors_of(persons, analysis.assumed.strata.age_groups)
    tests, read = tests_of(persons, factors, analysis.assumed), charts.answers() if charts else None
    if outside is not None:
        more = outside_tests(outside, factors)[0]
        tests = Tests._make([*first, *second] for first, second in zip(tests, more, strict=True))
    models = (case_model(analysis, persons, factors, x) for x in (tests.answers, [read]))
    if tests.answers and read and _apart(*(Breakdown(persons, factors, x) for x in models)):
        # A compromise would lie where neither puts the prevalence, and have a narrow interval.
        tests = Tests(checks=[checks.warned("tests_contradicted")])
    return tests, read


def case_model(
    analysis: Analysis,
    persons: pd.DataFrame,
    factors: pd.DataFrame,
    answers: Sequence[Answers | None],
    terms: Floats | None = None,
    draws: int | None = None,
) -> CaseModel:
    """With the records' term, those of the `answers` that there are, and a regression's `terms`."""
    records, ppv = analysis.records, analysis.assumed.ppv
    prior = records.prior(ppv) if records else vague_prior(persons["coded"].mean(), ppv)
    known = list(filter(None, answers))
    # Only answers can say what a signal is worth.
    signals = with_prefix(persons, SIGNAL) if known else pd.DataFrame()
    flags = with_prefix(persons, ALGORITHM)
    covariates = Covariates(persons, factors, flags, signals, records, terms=terms)
    return fit_case_model(covariates, prior, known, analysis.fitted.seed, draws)


def undrawn_sample(analysis: Analysis, persons: pd.DataFrame) -> Sample:
    coded, records = persons["coded"].to_numpy(dtype=bool), analysis.records
    expected = (
        analysis.assumed.ppv * (records.estimate * len(coded) - coded.sum()) if records else None
    )
    scores = persons["score"].to_numpy() if "score" in persons else None
    return Sample.undrawn(
        coded, scores, expected, signals=with_prefix(persons, SIGNAL).to_numpy(float).T
    )


def _apart(*fits: Breakdown) -> bool:
    """Whether no prevalence lies in all their intervals."""
    ends = np.array([x.ends for each in fits if (x := summary(each.total().corrected))])
    return bool(ends[:, 1].max() > ends[:, 2].min())


def _records_only(found: Sequence[Check]) -> RecordsOnly:
    own = [each for each in found if each.code != "records_alone"]
    return RecordsOnly(verdict=checks.verdict_of(found), warnings=checks.warnings_of(own))


def _year(analysis: Analysis, period: Part, year: Year, persons: pd.DataFrame | None) -> Part:
    """A year inherits the period's correction, with the same draws of its error."""
    if len(analysis.years) == 1:
        return period._replace(checks=year.checks, year=year.year)
    if persons is None:
        return Part(None, None, False, year.checks, year.year)
    factors = factors_of(persons, analysis.assumed.strata.age_groups)
    counted = Breakdown(persons, factors, codes_as_cases(persons), str(year.year))
    if not (period.modelled and period.breakdown and year.gap):
        return Part(counted, None, False, year.checks, year.year)
    (gap, error), coded = year.gap, persons["coded"].mean()
    covariates = Covariates(
        persons, factors, pd.DataFrame(), pd.DataFrame(), analysis.records, own_groups=False
    )

    def inherited(whole: Breakdown) -> Breakdown:
        counts = whole.model.counts(np.arange(len(whole.persons)))[:, 0]
        noise = np.random.default_rng([whole.model.seed, 14, year.year]).normal(
            0, error, len(counts)
        )
        shares = np.clip(counts[..., 1].sum(axis=1) / len(whole.persons), EDGE, 1 - EDGE)
        totals = expit(logit(shares) + gap + np.r_[0, noise[1:]])
        ppvs = np.minimum(counts[:, 1, 1] / counts[:, 1].sum(axis=1), totals / coded)
        levels = (totals - coded * ppvs) / max(1 - coded, EDGE), ppvs
        return counted.with_model(model_with_levels(covariates, levels, whole.model))

    full = inherited(period.breakdown)
    alone = period.from_records and (
        full if period.from_records is period.breakdown else inherited(period.from_records)
    )
    return Part(full, alone, True, [x for x in year.checks if x.code == "partial_year"], year.year)
