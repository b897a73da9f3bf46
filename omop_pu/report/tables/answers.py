"""The tables of reference answers: a chart review, its plan, a test, and the algorithms."""

from typing import Any

from omop_pu.report.tables.table import (
    Cell,
    Row,
    Table,
    estimate_cell,
    estimate_columns,
    limit_columns,
    measure_columns,
)
from omop_pu.report.text import basis, strata_wording, wording
from omop_pu.report.text.wording import count, whole_percent
from omop_pu.results.models import Estimate, Range, Reference, SharedResults, Verdict
from omop_pu.results.review import ESTIMATES, ChartReview

MEASURES = {"sensitivity": "Sensitivity", "specificity": "Specificity", "ppv": "PPV", "npv": "NPV"}


def answer_tables(results: SharedResults) -> dict[str, Table]:
    tables = {"review_plan": _plan(results), "algorithms": _algorithms(results)}
    if results.records_only:
        tables["basis"] = _bases(results)
    if review := results.review:
        tables |= {"review": _review(review), "review_bands": _bands(review, results)}
    if results.reference:
        tables["reference"] = _reference(results.reference)
    return tables


def _bases(results: SharedResults) -> Table:
    def row(name: str, found: Estimate | None, wide: Range | None, verdict: Verdict) -> Row:
        leads, gap = name != "records", strata_wording.gap_of(verdict)
        return Row(
            {"basis": name, "headline": leads}
            | estimate_columns("prevalence", found)
            | limit_columns("plausible", wide)
            | {"verdict": verdict},
            Cell(basis.TITLES[name], "(the headline)" * leads),
            estimate_cell(found, gap=gap),
            wording.limits(wide) if wide else gap,
            strata_wording.VERDICTS[verdict],
            strong=leads,
        )

    found, records = results.prevalence, results.records_only
    assert records is not None
    rows = [
        row(basis.basis_of(results), found.corrected, found.plausible, results.verdict),
        row("records", found.from_records, records.plausible, records.verdict),
    ]
    headings = ("Basis", "Prevalence (95% interval)", "Plausible range", "Verdict")
    caption = "The headline beside the model's estimate from records alone."
    return Table("basis", caption, headings, rows, layout="wide")


def _review(review: ChartReview) -> Table:
    rows = []
    for name, (title, finding) in zip(ESTIMATES, review.findings(), strict=True):
        values = [getattr(finding, end, None) for end in ("estimate", "lower", "upper")]
        record = (
            measure_columns(name, None)
            if isinstance(finding, str)
            else measure_columns(name, *values)
        )
        record["why_not"] = review.why_not.get(name)
        record |= limit_columns("bound", review.bounds.get(name))
        rows.append(Row(record, title, str(finding), strong=name == "prevalence"))
    if ends := review.if_unavailable:
        title = "Prevalence if no unavailable chart is a case, and if all are"
        record = measure_columns("if_unavailable", None) | limit_columns("bound", ends)
        rows.append(Row(record, title, wording.limits(ends)))
    if review.read_twice != 0:
        # Kappa is also undefined where every answer is the same.
        kappa = "hidden or undefined" if review.kappa is None else wording.number(review.kappa)
        rows += [
            Row(measure_columns(name, getattr(review, name)), title, text)
            for name, title, text in (
                ("read_twice", "Charts answered by two reviewers", count(review.read_twice)),
                ("agreement", "Agreement before adjudication", whole_percent(review.agreement)),
                ("kappa", "Kappa", kappa),
                ("unresolved", "Disagreements left unsettled", count(review.unresolved)),
            )
        ]
    caption = "Estimates from the chart review."
    return Table("review", caption, ("Measure", "Estimate"), rows, layout="words")


def _bands(review: ChartReview, results: SharedResults) -> Table:
    rows = [
        Row(band.model_dump(), band.name, *map(count, (band.persons, band.reviewed, band.cases)))
        for band in review.bands
    ]
    note = (
        "Bands with higher scores are drawn more often, so cases over charts is not a prevalence."
    )
    if results.min_cell_count > 1:
        note += (
            " Where a count is small, the unlabelled bands are shown as one. The run's private "
            "results hold every figure."
        )
    headings = ("Band", "Persons", "Charts answered", "Cases")
    return Table("review_bands", "The charts in each band.", headings, rows, note)


def _reference(test: Reference) -> Table:
    stated = wording.stated_percent
    rows = [
        Row(measure_columns(name, getattr(test, name)), title, text)
        for name, title, text in (
            ("tested", "Unlabelled persons with a result", count(test.tested)),
            ("positive", "Of those, positive", count(test.positive)),
            ("sensitivity", "The test's sensitivity, as stated", stated(test.sensitivity)),
            ("specificity", "The test's specificity, as stated", stated(test.specificity)),
        )
    ]
    if found := test.prevalence:
        record = measure_columns("prevalence", found.estimate, found.lower, found.upper)
        rows.append(Row(record, "Prevalence from the tests", wording.interval(found), strong=True))
    note = "The share positive is not a prevalence: the tested are no random sample."
    return Table("reference", "The reference test.", ("Measure", "Value"), rows, note, "words")


def _plan(results: SharedResults) -> Table:
    rows = [
        Row(
            row.model_dump(),
            count(row.charts),
            f"± {100 * row.margin:.2g}",
            f"± {whole_percent(row.relative_margin)}",
        )
        for row in results.review_plan
        if row.margin is not None
    ]
    charts = "Further charts" if results.review else "Charts"
    return Table(
        "review_plan",
        "The 95% interval that a chart review is expected to give.",
        (charts, "In percentage points", "Relative to the estimate"),
        rows,
        "These are forecasts, and depend on how well the scores rank the true cases.",
    )


def _algorithms(results: SharedResults) -> Table:
    rows = []
    for name, found in results.algorithms.items():
        record: dict[str, Any] = {"algorithm": name, "basis": found.basis, "persons": found.persons}
        cells = []
        for measure in MEASURES:
            record |= estimate_columns(measure, value := getattr(found, measure))
            gap = wording.HIDDEN if found.persons is None else wording.NOT_ESTIMABLE
            if value and value.estimate is None:
                gap = wording.limits(value, _accuracy)
            cells.append(estimate_cell(value, _accuracy, gap))
        title = "The model" if found.basis == "records" else basis.TITLES[found.basis]
        size = "count hidden" if found.persons is None else f"{found.persons:,} persons"
        rows.append(Row(record, Cell(name, size), *cells, title))
    modelled = any(each.basis == "records" for each in results.algorithms.values())
    notes = [
        "PPV and NPV are the positive and negative predictive values.",
        modelled
        and "These figures rest on the model, not on charts or tests, and their limits span its "
        "plausible range.",
        basis.assumes_ppv(results)
        and "The study's assumption says how many of the coded are cases, so the PPV of an "
        "algorithm that finds only coded persons is assumed, not measured.",
        results.min_cell_count > 1 and "The numbers of persons are rounded.",
    ]
    return Table(
        "algorithms",
        f"Each phenotype algorithm's accuracy, with {'limits' if modelled else '95% intervals'}.",
        ("Algorithm", *MEASURES.values(), "Rests on"),
        rows,
        " ".join(note for note in notes if note),
        "wide",
    )


def _accuracy(value: float | None) -> str:
    return wording.HIDDEN if value is None else f"{100 * value:.3g}%"
