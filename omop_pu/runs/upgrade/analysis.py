"""Builds an analysis from what a folder of format 1 or 2 holds of one."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from omop_pu.core.stored import read_stored
from omop_pu.prevalence.analysis import Analysis, Assumptions, PartResults
from omop_pu.prevalence.records import Records, records_of
from omop_pu.results.models import REPEAT_CODES, Fitted, Results
from omop_pu.runs.manifest import RESULTS_EXPORT
from omop_pu.runs.upgrade.results import upgraded_results
from omop_pu.study.groups import OWN_FACTOR, with_prefix
from omop_pu.validation.checks import Check

BEFORE_REVIEW = "private/before_review/results.json"


def stored_analysis(folder: Path, persons: pd.DataFrame) -> Analysis:
    """Build the analysis from the stored results. Its years keep their stored figures."""
    path = folder / (BEFORE_REVIEW if (folder / BEFORE_REVIEW).is_file() else RESULTS_EXPORT)
    results = read_stored(Results, path, upgraded_results)
    assumed = Assumptions(columns=tuple(with_prefix(persons, OWN_FACTOR)))
    if results.study:
        assumed = Assumptions.of(results.study)
    elif results.reference:
        test = results.reference.model_dump(include=set(Assumptions.model_fields))
        assumed = assumed.model_copy(update=test)
    of_records = results.records_only.warnings if results.records_only else results.warnings
    warnings = {each.code: each for each in of_records}
    codes = {row.code for row in results.checks}
    retired = {*codes, "stored_figures", "review_outdated", "reference_too_small", "untested_group"}
    own = [each for each in results.warnings if each.code not in retired]
    fitted = Fitted.model_validate(dict(results) | {"warnings": own})

    records = None
    count = results.methods.get(REPEAT_CODES)
    if (headline := results.prevalence.from_records) and "score" in persons:
        # What the stored range allowed beyond its usual factor was a failed check's bias factor.
        wide = json.loads(path.read_bytes())["prevalence"].get("plausible") or {}
        usual = (wide.get("factor") or np.inf) * headline.ends[2]
        doubt = wide.get("upper", 0) / usual
        named = headline.method if results.headline_named or not results.coding else None
        counted = bool(count and count.corrected)
        records = _records(fitted, persons, assumed, counted, named, doubt)
    rows: dict[str, Any] = {
        name: [row for row in getattr(results, name) if name == "trends" or "year" in row.levels]
        for name in ("strata", "differences", "trends")
    }
    return Analysis(
        fitted=fitted,
        assumed=assumed,
        checks=[
            Check(row.code, row.status, warnings.get(row.code))
            for row in results.checks
            if row.basis == "records"
        ],
        records=records,
        as_stored=PartResults(**rows),
    )


def analysis_of_format_2(path: Path, persons: pd.DataFrame) -> Analysis:
    """Read a stored analysis, and apply today's rule for records alone to its fits."""
    earlier: dict[str, Any] = {}

    def without_records(stored: dict[str, Any]) -> dict[str, Any]:
        earlier.update(stored["records"] or {})
        return stored | {"records": None}

    analysis = read_stored(Analysis, path, without_records)
    assumed = analysis.assumed
    fitted = analysis.fitted.model_copy(update={"stated_ppv": assumed.stated_ppv})
    records = None
    if earlier:
        # Its limits were even in log odds, unless a failed check had stretched the upper one.
        even_upper = expit(2 * logit(earlier["estimate"]) - logit(earlier["lower"]))
        named = earlier["method"] if fitted.headline_named else None
        doubt = earlier["upper"] / even_upper if earlier["counted"] else 1
        records = _records(fitted, persons, assumed, earlier["counted"], named, doubt)
    return analysis.model_copy(update={"fitted": fitted, "records": records})


def _records(
    fitted: Fitted,
    persons: pd.DataFrame,
    assumed: Assumptions,
    counted: bool,
    named: str | None,
    doubt: float,
) -> Records:
    records = records_of(fitted, persons, counted, named, assumed.stated_ppv)
    return replace(records, doubt=max(doubt, 1))
