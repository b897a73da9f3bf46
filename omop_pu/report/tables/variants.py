"""The table of a study's variants, and the sentences that say what was varied."""

from collections.abc import Mapping
from functools import partial

from omop_pu.report import formats as f
from omop_pu.report.tables.table import Cell, Column, Record, Table, ends, estimate_cell, frame_of
from omop_pu.results.faults import urgent_faults
from omop_pu.results.models import Disparity, Incidence, SharedResults, Variant
from omop_pu.study.variants import ANOTHER

MAIN = "Main analysis"
FAILED = "failed"
# By the key of the study file, or the argument of a table's run. Any other goes by its own name.
SETTINGS = {
    "period.start": "start of the period",
    "period.end": "end of the period",
    "population.min_age": "minimum age",
    "population.max_age": "maximum age",
    "population.sex": "sex",
    "population.min_observed_days": "minimum days observed",
    "population.prior_observation_days": "days of prior observation",
    "follow_up.start": "first day at risk",
    "follow_up.end": "last day at risk",
    "follow_up.washout_days": "days of washout",
    "follow_up.sensitivity": "sensitivity of the codes",
    "follow_up.positive_predictive_value": "positive predictive value of the codes",
    "condition.preset": "condition",
    "condition.icd10cm": "ICD-10-CM codes",
    "condition.icd9cm": "ICD-9-CM codes",
    "condition.icd10": "ICD-10 codes",
    "condition.min_code_days": "minimum days with a diagnosis code",
    "condition.lookback_days": "days of look-back",
    "condition.positive_predictive_value": "positive predictive value of the codes",
    "positive_predictive_value": "positive predictive value of the codes",
    "features.exclude_concept_ids": "concepts left out of the predictors",
    "features.exclude_domains": "domains left out of the predictors",
    "analysis.methods": "estimators",
    "analysis.headline": "main estimator",
    "methods": "estimators",
    "headline": "main estimator",
    "ignore": "columns left out of the predictors",
    "reference": "reference test",
}


def variant_tables(results: SharedResults) -> dict[str, Table]:
    """Give the table of the main analysis and its variants, if there are any."""
    if not results.variants:
        return {}
    main = Variant().with_results(results)
    rows = [_record(MAIN, main, results) | {"main": True}]
    rows += [_record(name, each, results) for name, each in results.variants.items()]
    style = f.rate_style(results, results.population.coded)
    columns: dict[str, Column] = {
        "Analysis": lambda row: Cell(row["variant"], row["changes"]),
        "Persons": lambda row: "" if row["failed"] else f.count(row["persons"]),
        **(_of_new_cases(rows) if results.time_at_risk else _of_prevalence(style)),
        "Rests on": lambda row: Cell(f.BASES.get(row["basis"], ""), row["remarks"]),
    }
    note = "Each variant differs from the main analysis only in the settings under its name."
    if len({row["basis"] for row in rows if not row["failed"]}) > 1:
        note += " Rows that rest on different evidence also differ for that reason."
    subject = f"rate {f.PER_YEARS}" if results.time_at_risk else "prevalence"
    if "Coded ratio" in columns:
        note += " The ratios are of the first arm's rate to the comparator's."
    table = Table(
        f"Sensitivity analyses: the {subject} in each variant of the study, with 95% intervals.",
        frame_of(rows),
        columns,
        note,
        layout="wide",
        strong=lambda row: row["main"],
    )
    return {"variants": table}


def variant_sentences(results: SharedResults) -> list[str]:
    """Say for the methods what was varied, and which variants did without the chart review."""
    variants = results.variants
    if not variants:
        return []
    varied = [f"“{name}” ({changes_in_words(each.changes)})" for name, each in variants.items()]
    opening = "In sensitivity analyses" if len(varied) > 1 else "In a sensitivity analysis"
    sentences = [f"{opening}, we repeated the estimation with other settings: {f.listed(varied)}."]
    if reviewed := [f"“{name}”" for name, each in variants.items() if each.basis == "review"]:
        sentences.append(f"The main analysis's chart review also served {f.listed(reviewed)}.")
    for name, variant in variants.items():
        if variant.failed:
            sentences.append(f"The variant “{name}” could not be run.")
        elif results.basis == "review" and variant.basis != "review":
            reason = _why_no_answers(variant, results)
            sentences.append(f"The chart review was not used for “{name}”, since {reason}.")
    return sentences


def changes_in_words(changes: Mapping[str, str]) -> str:
    """Write out what a variant changes, as in "maximum age: 64; sex: female"."""
    parts = []
    for key, value in changes.items():
        setting = SETTINGS.get(key, key.replace("_", " ").replace(".", " "))
        parts.append(f"{setting}: {'changed' if value == ANOTHER else value}")
    return "; ".join(parts) or "no setting differs"


def _record(name: str, variant: Variant, results: SharedResults) -> Record:
    remarks = urgent_faults(variant.warnings)
    if variant.failed:
        remarks = ["private/results.json gives the cause"]
    elif reason := _why_no_answers(variant, results):
        remarks.insert(0, f"the chart review does not apply, since {reason}")
    return {
        "variant": name,
        "main": False,
        "changes": changes_in_words(variant.changes) if variant.changes else "",
        "persons": variant.population.persons,
        **(_incidence_columns(variant) if results.time_at_risk else _prevalence_columns(variant)),
        "basis": variant.basis,
        "verdict": variant.verdict,
        "other_question": variant.other_question,
        "failed": variant.failed,
        "remarks": "; ".join(remarks),
    }


def _prevalence_columns(variant: Variant) -> Record:
    corrected = variant.prevalence.corrected
    return {
        **ends("coded_prevalence", variant.prevalence.coded),
        **ends("corrected_prevalence", corrected),
        "range_only": bool(corrected and corrected.range_only),
    }


def _incidence_columns(variant: Variant) -> Record:
    found = variant.incidence or Incidence()
    contrast = next((each.rate for each in variant.differences if each.rate), Disparity())
    return {
        "risk_days": variant.time_at_risk and variant.time_at_risk.risk_days,
        **ends("coded_risk", found.risk.coded),
        **ends("corrected_risk", found.risk.corrected),
        **ends("coded_rate", found.rate.coded),
        **ends("corrected_rate", found.rate.corrected),
        **ends("coded_ratio", contrast.coded_ratio),
        **ends("corrected_ratio", contrast.corrected_ratio),
    }


def _of_prevalence(style: f.Style) -> dict[str, Column]:
    return {
        "Coded": lambda row: _prevalence(row, "coded", style),
        "Corrected": lambda row: _prevalence(row, "corrected", style),
    }


def _of_new_cases(rows: list[Record]) -> dict[str, Column]:
    def cell(name: str, row: Record) -> Cell:
        style = f.ratio if name.endswith("ratio") else f.per_thousand
        return estimate_cell(row, name, style, FAILED if row["failed"] else "not given")

    names = ("coded_rate", "corrected_rate", "coded_ratio", "corrected_ratio")
    shown = [name for name in names if any(row[name] is not None for row in rows)]
    return {f.capital(name.replace("_", " ")): partial(cell, name) for name in shown}


def _why_no_answers(variant: Variant, results: SharedResults) -> str | None:
    if variant.other_question:
        return f"it asks another question ({variant.other_question})"
    if variant.wider_than_review:
        return "its population is wider than that from which the charts were drawn"
    if results.basis == "review" and variant.basis != "review":
        return "none of its persons has a reviewed chart"
    return None


def _prevalence(row: Record, name: str, style: f.Style) -> Cell:
    if row["failed"]:
        return Cell(FAILED if name == "corrected" else "")
    is_corrected = name == "corrected"
    gap = f.NOT_ESTIMABLE if is_corrected and row["verdict"] == "not_estimable" else f.HIDDEN
    wide = is_corrected and row["range_only"]
    return estimate_cell(row, f"{name}_prevalence", style, gap, wide)
