"""The results of a paper, in prose. Each figure is one that a table holds too."""

from collections.abc import Iterator, Mapping

from omop_pu.report import findings, formats as f, incidence_findings
from omop_pu.report.figures.label_removal import label_removal_sentence
from omop_pu.report.term_words import described
from omop_pu.results.models import SharedResults

Places = Mapping[str, str]
"""Where each table and figure stands, such as "Table 2", by its name or by "figures/NAME"."""


def result_paragraphs(results: SharedResults, places: Places) -> list[str]:
    paragraphs = (
        _new_cases(results, places) if results.time_at_risk else _main(results, places),
        _evidence(results, places),
        _groups(results, places),
        _further(results, places),
    )
    return [text for sentences in paragraphs if (text := f.sentences(*sentences))]


def see(places: Places, *names: str) -> str:
    """Point to those of these tables and figures that the file holds."""
    held = [places[name] for name in names if name in places]
    return f" ({', '.join(held)})" if held else ""


def _main(results: SharedResults, places: Places) -> Iterator[str]:
    total = results.prevalence
    population = results.population
    if total.coded.estimate is None:
        yield findings.answer(results)
        return
    style = f.rate_style(results, population.coded)
    yield (
        f"Of {f.count(population.persons)} persons, {f.count(population.coded)} were coded"
        f"{see(places, 'figures/flow', 'characteristics')}. The coded prevalence was "
        f"{f.interval(total.coded, style=style)}."
    )
    if not total.corrected:
        yield f"The uncoded cases could not be estimated from {findings.rests_on(results)}."
        return
    wide = findings.range_only(results)
    where = see(places, "prevalence", "figures/prevalence")
    opening = f"From {findings.rests_on(results)}, the corrected {f.measure(results.study)}"
    if wide:
        yield (
            f"{opening} was in the range of {f.interval(total.corrected, True)} (95% "
            f"interval){where}."
        )
    else:
        yield f"{opening} was {f.interval(total.corrected, style=style)}{where}."
    if total.design_based:
        yield f"The design-based estimate was {f.interval(total.design_based)}."
    if total.coding_sensitivity_interval:
        sensitivity = f.interval(total.coding_sensitivity_interval, wide, f.rough)
        yield f"The sensitivity of the codes was {sensitivity}."
    if results.basis == "review" and total.positive_predictive_value_interval:
        ppv = f.interval(total.positive_predictive_value_interval, wide, f.rough)
        yield f"Their positive predictive value was {ppv}{see(places, 'review')}."
    if (standard := total.standardised) and standard.corrected:
        yield (
            f"Standardised to {f.standard_title(results)}, the corrected prevalence was "
            f"{f.interval(standard.corrected, wide)}{see(places, 'standardised')}."
        )


def _new_cases(results: SharedResults, places: Places) -> Iterator[str]:
    found = incidence_findings.of(results)
    population = results.population
    if not (found.rate.coded and found.person_years.coded):
        yield findings.answer(results)
        return
    yield (
        f"Of {f.count(population.persons)} persons at risk, {f.count(population.coded)} were coded "
        f"in {f.count(found.person_years.coded.estimate)} person-years"
        f"{see(places, 'figures/flow', 'characteristics')}. The coded "
        f"{incidence_findings.risk_name(results)} was {f.interval(found.risk.coded)}, and the "
        f"coded rate was {incidence_findings.rate(found.rate.coded)}"
        f"{see(places, 'incidence', 'figures/incidence')}."
    )
    if found.rate.corrected:
        yield (
            f"From {findings.rests_on(results)}, the corrected risk was "
            f"{f.interval(found.risk.corrected)}, and the corrected rate was "
            f"{incidence_findings.rate(found.rate.corrected)}."
        )
    if found.sensitivity:
        sensitivity = f.interval(found.sensitivity, style=f.rough)
        ppv = f.interval(found.positive_predictive_value, style=f.rough)
        yield (
            f"For new cases, the codes had a sensitivity of {sensitivity} and a positive "
            f"predictive value of {ppv}{see(places, 'code_accuracy')}."
        )
    yield from incidence_findings.beside_the_answer(results)


def _evidence(results: SharedResults, places: Places) -> Iterator[str]:
    if (alone := results.prevalence.from_records) and results.basis != "records":
        estimate = f.interval(alone, alone.range_only, f.rough)
        yield f"Records alone gave {estimate}{see(places, 'evidence')}."
    if results.review and (limits := results.review.if_unavailable):
        yield (
            "If no unavailable or undecidable chart was a case, and if all were, the "
            f"{f.share_name(results)} was {f.limits(limits)}."
        )
    if "figures/label_removal" in places:
        sentence = label_removal_sentence(results.methods).removesuffix(".")
        yield f"{sentence}{see(places, 'figures/label_removal', 'methods')}."


def _groups(results: SharedResults, places: Places) -> Iterator[str]:
    if "contrasts" in places:
        yield f"{places['contrasts']} gives the ratios and differences between groups."
        yield from findings.comparisons(results)
    elif comparisons := findings.comparisons(results):
        where = see(places, "ratios", "trends")
        yield f"The groups were compared by their prevalence ratios{where}."
        yield from comparisons
    figures = [name for name in places if name.startswith(("figures/strata_", "figures/trend_"))]
    if figures:
        yield f"The prevalence in each stratum is plotted{see(places, *figures)}."


def _further(results: SharedResults, places: Places) -> Iterator[str]:
    for number, regression in enumerate(results.regressions, start=1):
        outcome, variables = described(regression, results.study)
        if table := places.get(f"regression_{number}"):
            figure = see(places, f"figures/regression_{number}")
            yield f"{table} gives the regression of {outcome} on {variables}{figure}."
    subjects = {
        "algorithms": "the accuracy of the phenotype algorithms",
        "signal_accuracy": "the accuracy of the signals",
        "variants": "the sensitivity analyses",
    }
    yield from (
        f"{places[name]} gives {text}." for name, text in subjects.items() if name in places
    )
