"""The methods of a paper, which say only what this run did, and their references."""

from collections.abc import Iterator
from typing import NamedTuple

from omop_pu.report import (
    answer_methods,
    findings,
    formats as f,
    incidence_methods,
    model_methods,
    sample_words,
)
from omop_pu.report.citations import Citations
from omop_pu.report.regressions import measure_name
from omop_pu.report.tables.variants import variant_sentences
from omop_pu.report.term_words import described
from omop_pu.results.counts import IMPUTATIONS, LARGE_STUDY
from omop_pu.results.models import (
    MIXTURE,
    PULSCAR,
    REPEAT_CODES,
    REPEATERS,
    TWICE,
    Headline,
    MethodResult,
    SharedResults,
    leading_estimator,
)
from omop_pu.study.standards import standard_of

# How a method reaches the estimate, where its name does not say enough. Braces hold references.
_REPEATERS = (
    "the geometric mean of PULSCAR's estimate{pulscar} and three times the share of persons with a "
    "code on two or more days"
)
ROUTES = {
    REPEATERS: f"The prevalence was taken as {_REPEATERS}.",
    REPEAT_CODES: f"We first took {_REPEATERS}. The prevalence was the geometric mean of that "
    "figure and a count by ratio regression on the numbers of days with a code{own}, from which "
    "the false codes were taken out.",
    MIXTURE: "Uncoded cases were estimated by a mixture model of the scores' ROC curve{own}.",
    TWICE: "As too few codes were known to repeat, the range was built around twice the odds of "
    "being coded.",
}


MODELS = {"ratio": "Poisson", "rate": "Poisson", "odds": "logistic", "difference": "linear"}


class Methods(NamedTuple):
    sections: dict[str, str]
    """A paragraph under each heading."""
    references: list[str]
    """In the order of the numbers by which the paragraphs cite them."""

    @property
    def text(self) -> str:
        return "\n\n".join(self.sections.values())


def methods(results: SharedResults, cite: Citations | None = None) -> Methods:
    """Write the methods. `cite` may number the works of a longer document."""
    cite = cite or Citations()
    version = results.versions.get("omop-pu")
    software = [f.disclosure(results), f"We used {f.sentences('omop-pu', version)}."]
    sentences = {
        "Population and case definition": _persons(results),
        "Sample": sample_words.methods(results, cite),
        "Estimate from the records": _records(results, cite),
        "Reference test": answer_methods.tests(results, cite),
        "Chart review": answer_methods.review(results, cite),
        "Language model": model_methods.reading(results, cite),
        "Signals": answer_methods.signals(results, cite),
        "Statistical analysis": _analysis(results, cite),
        "Regression": _regressions(results, cite),
        "Sensitivity analyses": iter(variant_sentences(results)),
        "Disclosure control and software": iter(software),
    }
    paragraphs = {title: f.printable(f.sentences(*each)) for title, each in sentences.items()}
    sections = {title: text for title, text in paragraphs.items() if text}
    return Methods(sections, [f.printable(work) for work in cite.works])


def methods_file(results: SharedResults) -> str:
    written = methods(results)
    lists = {
        "References": [f"{k}. {work}" for k, work in enumerate(written.references, start=1)],
        "Limitations": [f.printable(each) for each in findings.limitations(results)],
    }
    blocks = ["\n".join([title, *lines]) for title, lines in lists.items() if lines]
    return "\n\n".join([written.text, *blocks]) + "\n"


def route(results: SharedResults, headline: Headline, cite: Citations | None = None) -> str:
    """Say how the records gave their estimate."""

    def reference(name: str) -> str:
        return "" if cite is None else cite(results.methods.get(name, MethodResult()).citation)

    if headline.method in ROUTES and not (results.headline_named or findings.release(results)):
        words = ROUTES[headline.method]
        pulscar = reference(PULSCAR) if "{pulscar}" in words else ""
        return words.format(pulscar=pulscar, own=reference(headline.method))
    name = results.methods.get(headline.method, MethodResult()).display_name or headline.method
    return f"Uncoded cases were estimated by the method {name}{reference(headline.method)}."


def _persons(results: SharedResults) -> Iterator[str]:
    persons = f.persons_studied(results)
    if findings.has_warning(results, "sampled"):
        persons = f"a random sample of {persons}"
    if results.time_at_risk:
        yield from incidence_methods.persons(results, persons)
    elif study := results.study:
        asked = study.condition
        yield f"We studied the {f.measure(study)} in an OMOP database, among {persons}."
        yield f"Persons counted as coded if they had {f.coding_rule(asked)}."
    else:
        yield f"We analysed a table of {persons}, in which a column marked the coded."
    if results.weights:
        yield (
            f"{'Risks, rates' if results.time_at_risk else 'Prevalences'}, contrasts and "
            f"regressions were weighted by “{results.weights.column}”, and rows were taken as "
            "independent."
        )


def _records(results: SharedResults, cite: Citations) -> Iterator[str]:
    if classifier := results.classifier:
        yield (
            f"Cross-validated boosted trees{cite('Chen and Guestrin')} scored each person's "
            f"likeness to the coded from {classifier.features:,} other features."
        )
        if results.study and results.study.follow_up:
            yield "These came from the washout and the whole time at risk, for everybody alike."
    headline = findings.from_records(results)
    if headline is None:
        return
    leading = results.methods.get(leading_estimator(headline.method))
    yield route(results, headline, cite)
    if leading and leading.label_removal and leading.corrected and headline.method == REPEATERS:
        yield f"PULSCAR was corrected by label removal{cite('Kumar, Schneider')}."
    if results.headline_named:
        yield "That method was specified by the investigators, in place of the software's default."
    if results.stated_ppv:
        yield f"We assumed that {f.percent(results.stated_ppv)} of the coded were cases."
    if not findings.release(results):
        false_codes = "" if results.stated_ppv else ", and allows for false codes"
        yield (
            "This estimate's 95% interval is a prediction interval, calibrated on 51 public data "
            f"sets with a known prevalence{false_codes}."
        )
    if headline.range_only and results.basis == "records":
        yield "We report only that interval, as the records allowed no point estimate."
    yield from _label_removal(results, leading, cite)


def _label_removal(
    results: SharedResults, leading: MethodResult | None, cite: Citations
) -> Iterator[str]:
    others = [x for x in results.methods.values() if x is not leading and x.prevalence is not None]
    if others:
        names = f.listed(x.display_name for x in others)
        opening = "The comparators were" if len(others) > 1 else "The comparator was"
        yield f"{opening} {names}{cite(*(x.citation for x in others))}."
    if not any(each.label_removal for each in results.methods.values()):
        return
    yield (
        f"We tested each method by label removal{cite('Kumar, Schneider')}, which hides known "
        "codes and regresses the estimated uncoded cases on the number hidden."
    )
    if results.sample:
        yield "Labels were removed in a part of the sample that was drawn with equal chances."
    elif (results.population.persons or 0) > LARGE_STUDY and not findings.release(results):
        yield f"Labels were removed in a random sample of at least {LARGE_STUDY:,} persons."


def _analysis(results: SharedResults, cite: Citations) -> Iterator[str]:
    stored = findings.release(results)
    if results.time_at_risk:
        yield from incidence_methods.analysis(results, results.time_at_risk, cite)
    elif results.verdict == "not_estimable":
        why = findings.why_refused(results)
        yield f"The uncoded cases could not be estimated{why and f' ({why})'}."
    elif not results.prevalence.corrected:
        yield "The estimates are withheld, because they would reveal a small count."
    elif results.basis == "records" and not stored:
        yield "A Bayesian logistic model shared the cases out among persons and groups."
    elif not stored:
        yield from answer_methods.model(results, cite)
    if stored:
        yield f"The figures are those that release {stored} computed."
    yield from _groups(results, cite)
    if results.study and results.algorithms:
        window = "the time at risk" if results.time_at_risk else "the period"
        for name, definition in results.study.algorithms.items():
            yield f"The phenotype algorithm “{name}” required {f.coding_rule(definition, window)}."


def _groups(results: SharedResults, cite: Citations) -> Iterator[str]:
    factors = dict.fromkeys(name for each in results.strata for name in each.levels)
    if factors:
        shared = (
            "year" in factors and results.prevalence.corrected and not findings.release(results)
        )
        years = "; years shared the period's method and correction" if shared else ""
        if results.time_at_risk and "year" in factors:
            years = "; each person's time at risk was split among the calendar years"
        yield f"Results were stratified by {f.factor_names(factors)}{years}."
    if results.study and "care_site" in factors:
        window = "the washout and the index date" if results.time_at_risk else "the study's window"
        yield (
            "A person's care site was the one in their own record, or else the one that they "
            f"visited on most days of {window}."
        )
    if study := results.study:
        for name, group in study.strata.groups.items():
            if study.follow_up:
                yield f"The group “{name}” had {incidence_methods.group_rule(study, group)}."
                continue
            own = study.with_condition(group)
            window = (
                "the period"
                if own.period == study.period
                else f"{own.period.start} to {own.period.end}"
            )
            yield f"The group “{name}” had {f.coding_rule(own.condition, window)}."
    contrasts = results.differences or results.trends or results.regressions
    if contrasts and not (findings.release(results) or results.time_at_risk):
        yield "Contrasts allowed for both more disease and more detection."
        if results.basis == "records" or results.trends:
            yield "Those from records cover both the coded contrast and no difference."
    standard = results.prevalence.standardised
    if results.study and standard and standard.coded:
        named = standard_of(results.study.strata.standard_population)
        source = cite(named.source if named else "")
        yield f"Rates were directly standardised to {f.standard_title(results)}{source}."


def _regressions(results: SharedResults, cite: Citations) -> Iterator[str]:
    for regression in results.regressions:
        outcome, terms = described(regression, results.study)
        model = f"a {MODELS[regression.measure]} model"
        if results.time_at_risk:
            model += f" of {measure_name(regression.measure, True)}s"
        persons = sample_words.fitted_persons(regression.persons, results)
        yield f"We regressed {outcome} on {terms} in {model}, among {persons} with complete data."
    if results.time_at_risk:
        yield from incidence_methods.regressions(results, cite)
    if results.regressions and results.time_at_risk and results.basis != "review":
        yield f"The fits were to the codes alone, with robust variances{cite('Zou, 2004')}."
    elif results.regressions and not findings.release(results):
        yield (
            f"Each person's true status was imputed {IMPUTATIONS} times from the case model, with "
            f"the regression's terms in it. Fits with robust variances{cite('Zou, 2004')} were "
            f"combined by Rubin's rules{cite('Rubin, 1987')}."
        )
