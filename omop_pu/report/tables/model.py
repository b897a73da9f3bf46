"""The tables of methods, features and software."""

from omop_pu.report.tables.population import unlabelled
from omop_pu.report.tables.table import Cell, Row, Table, estimate_cell, estimate_columns, share
from omop_pu.report.text import basis, wording
from omop_pu.report.text.wording import number, percent
from omop_pu.results.models import SharedResults

REMOVAL_COLUMNS = ("slope", "slope_lower", "slope_upper", "intercept")


def model_tables(results: SharedResults) -> dict[str, Table]:
    return {
        "methods": _methods(results),
        "features": _features(results),
        "provenance": _provenance(results),
    }


def _methods(results: SharedResults) -> Table:
    headline, rows = results.prevalence.corrected, []
    model = basis.from_records(results)
    for name, method in results.methods.items():
        removal = method.label_removal
        record = {"method": name, "alpha": method.alpha, "prevalence": method.prevalence}
        record |= {column: getattr(removal, column, None) for column in REMOVAL_COLUMNS}
        corrected = wording.corrected_by(results, name)
        record |= estimate_columns("corrected_prevalence", corrected)
        outcome, slope = "does not apply" if name in basis.ANSWERS else "not tested", Cell("")
        if removal:
            ends = f"({number(removal.slope_lower)} to {number(removal.slope_upper)})"
            outcome, slope = wording.removal_outcome(removal), Cell(number(removal.slope), ends)
        cells: list[Cell | str] = [outcome, slope, percent(method.prevalence)]
        cells.append(estimate_cell(corrected, gap="none") if corrected else "none")
        if method.error:
            outcome = "no estimate" if method.why_not else "failed"
            cells = [outcome, "", "", ""]
        leads = headline is not None and name == headline.method
        role = "(headline method)" if leads else ""
        if not leads and model and name == model.method:
            role = "(leads on records alone)"
        title = Cell(wording.method_name(results, name), role)
        record |= {"headline": leads, "why_not": method.why_not, "outcome": outcome}
        rows.append(Row(record, title, *cells, strong=leads))
    return Table(
        "methods",
        "Each method's outcome under label removal, and its prevalence before and after.",
        ("Method", "Outcome", "Slope (95% interval)", "Raw", "Corrected (95% interval)"),
        rows,
        "“Corrected” is what the method gives as the headline. A slope is first shrunk toward 1 "
        "by as much as it is uncertain, so a noisy one corrects little."
        + " It allows for the assumed predictive value, and “Raw” does not."
        * (results.prevalence.positive_predictive_value < 1)
        + " The slope of the repeat codes is from thinning, and their count is not divided by it."
        * ("repeat_codes" in results.methods),
        "wide",
    )


def _features(results: SharedResults) -> Table:
    rows = [
        Row(
            row.model_dump(),
            row.name,
            number(row.importance, ".1%"),
            number(share(row.coded, results.population.coded), ".1%"),
            number(share(row.unlabelled, unlabelled(results)), ".1%"),
        )
        for row in (results.classifier.top_features if results.classifier else [])
    ]
    return Table(
        "features",
        "The features that the classifier relied on most.",
        ("Feature", "Share of gain", "Among coded", "Among unlabelled"),
        rows,
        "The last two columns give the share of persons with a value other than zero.",
    )


def _provenance(results: SharedResults) -> Table:
    facts = {}
    if source := results.source:
        facts["Database"] = source.engine
        facts["CDM version"] = source.cdm_version or "not recorded"
        facts["Vocabulary"] = source.vocabulary_version or "not recorded"
    facts["Seed"] = str(results.seed)
    facts["Software"] = ", ".join(f"{name} {each}" for name, each in results.versions.items())
    rows = [Row({"item": item, "value": value}, item, value) for item, value in facts.items()]
    return Table("provenance", "Data and software.", ("Item", "Value"), rows, layout="words")
