"""The tables of how the estimate was tested: checks, repeat codes and truth."""

from omop_pu.report.tables.table import Row, Table, measure_columns
from omop_pu.report.text import basis, wording
from omop_pu.report.text.wording import method_name, number, percent
from omop_pu.results.models import Accuracy, Coding, SharedResults

TRUTH_MEASURES = {
    "auc": "AUC of the scores",
    "average_precision": "Average precision of the scores",
    "brier_score": "Brier score of the probabilities (lower is better)",
}


def validation_tables(results: SharedResults) -> dict[str, Table]:
    tables = {"checks": _checks(results)}
    if results.coding and results.coding.repeat_codes_p_value is not None:
        tables["repeat_codes"] = _repeat_codes(results.coding, results.coding.repeat_codes_p_value)
    if (truth := results.truth) and truth.prevalence is not None:
        tables |= {"truth": _errors(truth, results), "truth_scores": _truth_scores(truth)}
    return tables


def _checks(results: SharedResults) -> Table:
    rests_on = basis.basis_of(results)
    rows = [
        Row(
            check.model_dump() | {"counts": check.basis == rests_on},
            wording.CHECKS.get(check.code, check.code),
            check.status.replace("_", "\N{NO-BREAK SPACE}"),
            strong=check.status == "failed" and check.basis == rests_on,
            group=""
            if rests_on == "records"
            else basis.TITLES[check.basis] + ": these do not count" * (check.basis != rests_on),
        )
        for check in results.checks
    ]
    return Table("checks", "The checks behind the verdict.", ("Check", "Result"), rows)


def _repeat_codes(coding: Coding, p_value: float) -> Table:
    shown = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
    rows = [
        Row(
            measure_columns("repeat_codes_p_value", p_value),
            "Do code days depend on the score, use of care, age or sex?",
            f"{'Yes' if coding.weighted or coding.selective else 'No clear sign'} ({shown})",
        )
    ]
    if slope := coding.thinning:
        title = (
            "The ROC mixture's slope when diagnosis records are dropped at random, with the scores "
            "fixed. Below 1, the barely coded are milder."
        )
        record = measure_columns(
            "thinning_slope", slope.slope, slope.slope_lower, slope.slope_upper
        )
        rows.append(Row(record, title, wording.slope(slope)))
    if found := coding.capture_recapture:
        title = (
            "Prevalence by capture-recapture. A rough cross-check, which assumes that first and "
            "repeat codes arise alike."
        )
        record = measure_columns(
            "capture_recapture_prevalence", found.estimate, found.lower, found.upper
        )
        rows.append(Row(record, title, wording.interval(found)))
    caption = "What the repeat codes show."
    return Table("repeat_codes", caption, ("Test", "Result"), rows, layout="words")


def _errors(truth: Accuracy, results: SharedResults) -> Table:
    found = [
        (
            name,
            f"{method_name(results, name)}, uncorrected",
            results.methods[name].prevalence,
            error,
        )
        for name, error in truth.method_errors.items()
        if name in results.methods and name not in basis.ANSWERS
    ]
    if truth.error is not None and (headline := results.prevalence.corrected):
        found.insert(0, ("headline", "Headline", headline.estimate, truth.error))
    rows = [
        Row(
            {"estimate": name, "prevalence": value, "relative_error": error},
            *(title, percent(value), number(error, "+.1%")),
            strong=name == "headline",
        )
        for name, title, value, error in found
    ]
    headings = ("Estimate", "Prevalence", "Error, relative to the truth")
    return Table("truth", "Each estimate against the truth column.", headings, rows)


def _truth_scores(truth: Accuracy) -> Table:
    rows = []
    for name, title in TRUTH_MEASURES.items():
        value = getattr(truth, name)
        text = "undefined" if value is None else f"{value:.3f}"
        rows.append(Row({"measure": name, "estimate": value}, title, text))
    caption = "How well the true cases are found among the unlabelled."
    return Table("truth_scores", caption, ("Measure", "Value"), rows)
