"""The tables of methods, features and software."""

from omop_pu.report.tables.population import unlabelled
from omop_pu.report.tables.table import Cell, Row, Table, share
from omop_pu.report.text import basis, wording
from omop_pu.report.text.wording import number, percent
from omop_pu.results.models import SharedResults

REMOVAL_COLUMNS = ("slope", "slope_lower", "slope_upper", "intercept", "corrected_prevalence")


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
        record |= {"corrected_prevalence": wording.after_removal(name, method)}
        cells: list[Cell | str] = ["no estimate" if method.why_not else "failed", "", ""]
        if removal:
            ends = f"({number(removal.slope_lower)} to {number(removal.slope_upper)})"
            cells = [
                percent(method.prevalence),
                Cell(number(removal.slope), ends),
                wording.corrected_cell(name, method),
            ]
        elif name in basis.ANSWERS:
            cells = [percent(method.prevalence), "does not apply", ""]
        elif not method.error:
            cells = [percent(method.prevalence), "not tested", ""]
        leads = headline is not None and name == headline.method
        role = "(headline method)" if leads else ""
        if not leads and model and name == model.method:
            role = "(leads on records alone)"
        title = Cell(wording.method_name(results, name), role)
        record |= {"headline": leads, "why_not": method.why_not}
        rows.append(Row(record, title, *cells, strong=leads))
    return Table(
        "methods",
        "Each method's prevalence before and after correction by label removal.",
        ("Method", "Raw", "Slope (95% interval)", "Corrected"),
        rows,
        "“Corrected” divides by the method's own slope; the estimate from records shrinks that "
        "slope toward 1 first."
        + " The slope of the repeat codes is from thinning."
        * ("repeat_codes" in results.methods),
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
