"""Where each row of the table of estimates stands in results.json.

`with_estimates` puts rows in their places, and `estimate_table` reads them back, from the results
of any release.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from omop_pu.results.classes import Value
from omop_pu.results.counts import Population, less
from omop_pu.results.estimate import Contrast, Estimate
from omop_pu.results.models import (
    Algorithm,
    Difference,
    Headline,
    Incidence,
    Prevalence,
    Regression,
    Results,
    Trend,
)
from omop_pu.results.rows import (
    ACCURACIES,
    ALTERNATIVES,
    EstimateRow,
    EstimateTable,
    Kind,
    LevelsKey,
    Quantity,
    RowKey,
    levels_key,
    smallest,
)
from omop_pu.results.term_names import references_of, stored_smallest_group

Places = Mapping[Kind, str]
"""The key of each kind of estimate. A dot leads into a further part."""
AnyResults = TypeVar("AnyResults", bound=Results)

IN_PREVALENCE: Places = {
    ("prevalence", "coded"): "coded",
    ("prevalence", "corrected"): "corrected",
    ("prevalence", "from_records"): "from_records",
    ("prevalence", "from_answers"): "from_answers",
    ("prevalence", "design_based"): "design_based",
    ("standardised_prevalence", "coded"): "standardised.coded",
    ("standardised_prevalence", "corrected"): "standardised.corrected",
    ("standardised_prevalence", "design_based"): "standardised.design_based",
    ("coding_sensitivity", "corrected"): "coding_sensitivity_interval",
    ("coding_sensitivity", "design_based"): "design_based_sensitivity",
    ("positive_predictive_value", "corrected"): "positive_predictive_value_interval",
    ("positive_predictive_value", "design_based"): "design_based_ppv",
    ("uncoded_cases", "corrected"): "uncoded_cases",
}
IN_INCIDENCE: Places = {
    ("risk", "coded"): "risk.coded",
    ("risk", "corrected"): "risk.corrected",
    ("rate", "coded"): "rate.coded",
    ("rate", "corrected"): "rate.corrected",
    ("person_years", "coded"): "person_years.coded",
    ("person_years", "corrected"): "person_years.corrected",
    ("earlier_cases", "corrected"): "earlier_cases",
    ("coding_specificity", "corrected"): "specificity",
    ("code_delay", "design_based"): "delay_days",
}
_REPEATED_IN_INCIDENCE: Places = {
    ("coding_sensitivity", "corrected"): "sensitivity",
    ("positive_predictive_value", "corrected"): "positive_predictive_value",
}
INCIDENCE_CONTRASTS: Places = {
    ("risk_difference", "coded"): "risk.coded_difference",
    ("risk_difference", "corrected"): "risk.corrected_difference",
    ("risk_ratio", "coded"): "risk.coded_ratio",
    ("risk_ratio", "corrected"): "risk.corrected_ratio",
    ("rate_difference", "coded"): "rate.coded_difference",
    ("rate_difference", "corrected"): "rate.corrected_difference",
    ("rate_ratio", "coded"): "rate.coded_ratio",
    ("rate_ratio", "corrected"): "rate.corrected_ratio",
}
IN_DIFFERENCE: Places = {
    ("prevalence_difference", "coded"): "coded",
    ("prevalence_difference", "corrected"): "corrected",
    ("prevalence_difference", "design_based"): "design_based",
    ("prevalence_ratio", "coded"): "coded_ratio",
    ("prevalence_ratio", "corrected"): "corrected_ratio",
    ("prevalence_ratio", "design_based"): "design_based_ratio",
    ("coding_sensitivity_difference", "corrected"): "coding_sensitivity",
    ("standardised_difference", "coded"): "standardised.coded_difference",
    ("standardised_difference", "corrected"): "standardised.corrected_difference",
    ("standardised_ratio", "coded"): "standardised.coded_ratio",
    ("standardised_ratio", "corrected"): "standardised.corrected_ratio",
    **INCIDENCE_CONTRASTS,
}
IN_TREND: Places = {
    ("prevalence_trend", "coded"): "coded",
    ("prevalence_trend", "corrected"): "corrected",
    ("coding_sensitivity_trend", "corrected"): "coding_sensitivity",
}
IN_TERM: Places = {
    ("regression", "coded"): "of_codes",
    ("regression", "design_based"): "design_based",
}
"""The corrected estimate is the term itself."""

# A key with this ending has a twin without it, which holds the estimate alone.
INTERVAL = "_interval"
# Where nobody counted whom an estimate rests on, it may be one person.
UNCOUNTED = 1


def estimate_table(results: Results) -> EstimateTable:
    """Give every estimate of the results. The rows hide nothing that the results show."""
    populations = {levels_key(each.levels): each.population for each in results.strata}
    everybody = EstimateRow(
        basis=results.basis, persons=results.population.persons, coded=results.population.coded
    )
    rows = list(_group_rows(everybody, results.prevalence, results))
    rows += _read(everybody, results.incidence, IN_INCIDENCE)
    for stratum in results.strata:
        counts = stratum.population
        group = replace(
            everybody, levels=stratum.levels, persons=counts.persons, coded=counts.coded
        )
        rows += _group_rows(group, stratum.prevalence, results)
        rows += _read(group, stratum.incidence, IN_INCIDENCE)
    for difference in results.differences:
        pair = _pair(results, difference.levels, difference.reference, populations)
        rows += _read(pair, difference, IN_DIFFERENCE)
    for trend in results.trends:
        last_year = trend.levels | {"year": str(trend.years[-1])}
        first_year = trend.levels | {"year": str(trend.years[0])}
        pair = _pair(results, last_year, first_year, populations)
        rows += _read(replace(pair, years=tuple(trend.years)), trend, IN_TREND)
    for number, regression in enumerate(results.regressions, start=1):
        rows += _term_rows(results, regression, number)
    for name, accuracy in results.algorithms.items():
        rows += _accuracy_rows(replace(everybody, name=name), "algorithm_accuracy", accuracy)
    for name, accuracy in results.signal_accuracy.items():
        rows += _accuracy_rows(_covered(results, name), "signal_accuracy", accuracy)
    for quantity in ALTERNATIVES:
        for name, value in getattr(results, quantity).items():
            rows.append(replace(everybody, quantity=quantity, name=name).with_value(value))
    return EstimateTable(rows)


def with_estimates(results: AnyResults, rows: Iterable[EstimateRow]) -> AnyResults:
    """Give the results with these estimates, and with no others that a row could hold."""
    table = EstimateTable(rows)
    groups: dict[LevelsKey, list[EstimateRow]] = defaultdict(list)
    differences: dict[object, list[EstimateRow]] = defaultdict(list)
    trends: dict[object, list[EstimateRow]] = defaultdict(list)
    for row in table:
        if row.kind in IN_PREVALENCE or row.kind in IN_INCIDENCE:
            groups[row.key.levels].append(row)
        elif row.kind in IN_DIFFERENCE:
            differences[row.key.levels, row.key.reference].append(row)
        elif row.kind in IN_TREND:
            trends[row.key.levels].append(row)
    strata = [
        stratum.model_copy(update=_group_fields(groups[levels_key(stratum.levels)], results))
        for stratum in results.strata
    ]
    changes: dict[str, Any] = {
        **_group_fields(groups[()], results),
        "strata": strata,
        "differences": [_difference(own) for own in differences.values()],
        "trends": [_trend(own) for own in trends.values()],
        "regressions": [
            _regression(each, table, k) for k, each in enumerate(results.regressions, 1)
        ],
        "algorithms": _accuracies(results.algorithms, "algorithm_accuracy", table),
        "signal_accuracy": _accuracies(results.signal_accuracy, "signal_accuracy", table),
    }
    for quantity in ALTERNATIVES:
        own = [row for row in table if row.quantity == quantity]
        changes[quantity] = {row.name: Estimate.model_validate(row) for row in own}
    return results.model_copy(update=changes)


def prevalence_of(rows: Iterable[EstimateRow]) -> Prevalence:
    """Lay out the rows of the whole population, or of one stratum."""
    return Prevalence.model_validate(_fields(rows, IN_PREVALENCE))


def _group_fields(rows: list[EstimateRow], results: Results) -> dict[str, Any]:
    incidence = None
    if results.time_at_risk:
        places = {**IN_INCIDENCE, **_REPEATED_IN_INCIDENCE}
        incidence = Incidence.model_validate(_fields(rows, places))
    return {"prevalence": prevalence_of(rows), "incidence": incidence}


def _fields(rows: Iterable[EstimateRow], places: Places) -> dict[str, Any]:
    """Give the rows under their keys. Each field's type takes what it needs from its row."""
    fields: dict[str, Any] = {}
    for row in (each for each in rows if each.kind in places):
        part, _, key = places[row.kind].rpartition(".")
        own = fields.setdefault(part, {}) if part else fields
        if row.why_not:
            own["why_not"] = row.why_not
        elif key.endswith(INTERVAL):
            own[key.removesuffix(INTERVAL)] = row.estimate
            own[key] = None if row.lower is None else row
        else:
            own[key] = row
    return fields


def _difference(rows: list[EstimateRow]) -> Difference:
    levels = rows[0].levels
    reference = rows[0].reference or {}
    [factor] = [name for name in levels if levels[name] != reference[name]]
    pair = {"factor": factor, "levels": levels, "reference": reference}
    return Difference.model_validate(pair | _fields(rows, IN_DIFFERENCE))


def _trend(rows: list[EstimateRow]) -> Trend:
    levels = {name: level for name, level in rows[0].levels.items() if name != "year"}
    return Trend.model_validate(
        {"levels": levels, "years": rows[0].years} | _fields(rows, IN_TREND)
    )


def _regression(regression: Regression, table: EstimateTable, number: int) -> Regression:
    terms = {}
    for name, rows in table.terms(number).items():
        if "corrected" not in rows:
            continue
        changes = dict(Contrast.model_validate(rows["corrected"]))
        for (_, estimator), place in IN_TERM.items():
            changes[place] = Contrast.model_validate(rows[estimator]) if estimator in rows else None
        terms[name] = regression.terms[name].model_copy(update=changes)
    hidden = regression.hidden or len(terms) < len(regression.terms)
    return regression.model_copy(update={"terms": terms, "hidden": hidden})


def _accuracies(
    flags: Mapping[str, Algorithm], quantity: Quantity, table: EstimateTable
) -> dict[str, Algorithm]:
    accuracies = {}
    for name, flag in flags.items():
        keys = {each: RowKey(quantity, "corrected", name=name, measure=each) for each in ACCURACIES}
        measures = {measure: table.rows.get(key) for measure, key in keys.items()}
        accuracies[name] = Algorithm.model_validate(dict(flag) | measures)
    return accuracies


def _read(group: EstimateRow, holder: Value | None, places: Places) -> Iterator[EstimateRow]:
    """Give a row for each place that holds an estimate. `group` says whom they describe."""
    for kind, place in places.items():
        part, _, key = place.rpartition(".")
        own = getattr(holder, part, None) if part else holder
        value = getattr(own, key, None)
        if key.endswith(INTERVAL):
            value = _with_limits(getattr(own, key.removesuffix(INTERVAL)), value)
        if value is None:
            continue
        row = group.of_kind(*kind).with_value(value)
        if isinstance(value, Headline):
            # The main estimate is a range wherever the total's is. Its parts speak for themselves.
            range_only = group.range_only if row.estimator == "corrected" else value.range_only
            row = replace(row, basis=value.basis, method=value.method, release=value.release)
            row = replace(row, range_only=range_only)
        yield row


def _with_limits(estimate: float | None, interval: Estimate | None) -> Estimate | None:
    if interval is None:
        return None if estimate is None else Estimate(estimate=estimate)
    return interval.model_copy(update={"estimate": estimate})


def _group_rows(group: EstimateRow, own: Prevalence, results: Results) -> Iterator[EstimateRow]:
    headlines = (own.corrected, results.prevalence.corrected)
    group = replace(group, range_only=any(each.range_only for each in headlines if each))
    for row in _read(group, own, IN_PREVALENCE):
        uncounted = row.quantity == "standardised_prevalence" and row.smallest_group is None
        yield replace(row, smallest_group=UNCOUNTED) if uncounted else row
    if own.standardised and own.standardised.why_not:
        rate = group.of_kind("standardised_prevalence", "coded")
        yield replace(rate, why_not=own.standardised.why_not)


def _pair(
    results: Results,
    levels: Mapping[str, str],
    reference: Mapping[str, str],
    populations: Mapping[LevelsKey, Population],
) -> EstimateRow:
    """Describe the two groups of a contrast."""
    unknown = Population(persons=None, coded=None)
    population = populations.get(levels_key(levels), unknown)
    reference_population = populations.get(levels_key(reference), unknown)
    return EstimateRow(
        levels=levels,
        reference=reference,
        basis=results.basis,
        # Records cannot tell a difference in disease from one in coding.
        range_only=results.basis == "records" and not results.time_at_risk,
        persons=population.persons,
        coded=population.coded,
        reference_persons=reference_population.persons,
        reference_coded=reference_population.coded,
    )


def _term_rows(results: Results, regression: Regression, number: int) -> Iterator[EstimateRow]:
    for name, term in regression.terms.items():
        count = term.smallest_group
        if count is None:
            count = stored_smallest_group(regression, name)
        group = EstimateRow(
            quantity="regression",
            reference=references_of(regression, name, results.characteristics),
            name=regression.formula,
            term=name,
            measure=regression.measure,
            number=number,
            basis=results.basis,
            # A term that hardly depends on who is a case can be clear from records.
            range_only=results.basis == "records" and term.direction == "unclear",
            persons=regression.persons,
            coded=regression.coded,
            smallest_group=UNCOUNTED if count is None else count,
        )
        yield from _read(group, term, IN_TERM)
        yield group.with_value(term)


def _covered(results: Results, name: str) -> EstimateRow:
    """Describe the persons of whom a signal says anything."""
    signal = results.signals.get(name)
    if signal is None:
        return EstimateRow(name=name, basis=results.basis)
    overlap = smallest(signal.overlap(results.population))
    return EstimateRow(
        name=name, basis=results.basis, persons=signal.covered, smallest_group=overlap
    )


def _accuracy_rows(
    group: EstimateRow, quantity: Quantity, flag: Algorithm
) -> Iterator[EstimateRow]:
    unflagged = less(group.persons, flag.persons)
    counts = [group.smallest_group, flag.persons, unflagged]
    for measure in ACCURACIES:
        if (value := getattr(flag, measure)) is None:
            continue
        cells = _implied_cells(flag, unflagged) if value.smallest_group is None else []
        row = replace(group, quantity=quantity, measure=measure, basis=flag.basis)
        yield replace(row, smallest_group=smallest([*counts, *cells])).with_value(value)


def _implied_cells(flag: Algorithm, unflagged: int | None) -> list[int]:
    """Give the true and false positives and negatives, for results that stored no counts."""
    cells = []
    for size, right in ((flag.persons, flag.ppv), (unflagged, flag.npv)):
        if size and right and right.estimate is not None:
            cells += [round(size * right.estimate), round(size * (1 - right.estimate))]
    return cells
