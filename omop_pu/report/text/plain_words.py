"""What was asked, and why the verdict is what it is, for a reader who is no statistician."""

from omop_pu.report.exports.summarised_result import UNKNOWN_CDM
from omop_pu.report.text import basis, wording
from omop_pu.results.models import SharedResults, Source
from omop_pu.study.model import Condition, Study

CODES_NAMED = 4
ENGINES = {"sqlite": "SQLite", "duckdb": "DuckDB", "postgresql": "PostgreSQL", "spark": "Spark"}

# The other checks' own messages are plain enough, or name what the reader must know.
FAILED = {
    "selective_coding": "Some kinds of case are coded more often than others, so the estimate is "
    "probably too low. Quote the plausible range with it.",
    "rule_out_codes": "Some codes seem to mark a suspicion rather than a diagnosis, so the "
    "estimate may be too high. Compare a run with a higher min_code_days.",
    "weak_signal": "The model had little to learn from, so it may take non-cases for cases and "
    "the estimate may be too high. Confirm it by chart review.",
    "slope_not_one": "When known cases were hidden as a test, the model found too few or too many "
    "of them. The estimate may be off in the same way. Report the slope with it.",
    "methods_disagree": "Two methods give clearly different answers, so the estimate is less "
    "certain than its interval suggests. Report both.",
}
NOT_RUN = {
    "selective_coding": "It could not be tested whether severe cases are coded more often than "
    "mild ones. If they are, the estimate is too low. Quote the plausible range with it.",
    "rule_out_codes": "It could not be tested whether some codes mark a suspicion rather than a "
    "diagnosis. If they do, the estimate is too high. Review some charts of the coded.",
    "slope_not_one": "The test that hides known cases was too imprecise to show whether the model "
    "finds them again. Report the slope with its interval.",
}


def question(results: SharedResults, cdm_name: str) -> dict[str, str]:
    persons = results.population.persons
    size = "A hidden number of persons" if persons is None else f"{persons:,} persons"
    database = [] if cdm_name == UNKNOWN_CDM else [cdm_name]
    if not (study := results.study):
        return {
            "Condition": "As labelled in the table",
            "Population": f"{size}, one for each row",
            "Database": ", ".join([*database, "a table" if database else "A table"]),
        }
    return {
        "Condition": wording.capital(condition(study.condition)),
        "Period": f"{study.period.start} to {study.period.end}",
        "Population": f"{size} {eligibility(study)}",
        "Database": ", ".join([*database, source(results.source)]),
    }


def condition(asked: Condition) -> str:
    if asked.cohort:
        return f"{asked.label}, as defined by a cohort"
    if asked.preset or asked.name:
        return asked.label
    return f"the condition defined by {codes(asked, CODES_NAMED)}"


def codes(asked: Condition, most: int) -> str:
    found = [
        *(f"ICD-10-CM {code}" for code in asked.icd10cm),
        *(f"ICD-9-CM {code}" for code in asked.icd9cm),
        *(f"ICD-10 {code}" for code in asked.icd10),
        *(f"concept {each}{' with descendants' * asked.descendants}" for each in asked.concept_ids),
        *(f"source concept {each}" for each in asked.source_concept_ids),
        *(["a concept set"] if asked.concept_set else []),
    ]
    if len(found) > most + 1:
        found[most:] = [f"{len(found) - most} more"]
    return wording.listed(found)


def eligibility(study: Study) -> str:
    """The words that follow "persons"."""
    asked = study.population
    rules = [f"aged {asked.min_age} or over" if asked.min_age else "of any age"]
    if asked.cohort:
        rules.append("in the study's cohort")
    days = f" for at least {asked.min_observed_days:,} days" if asked.min_observed_days > 1 else ""
    rules.append(f"observed{days} in the period")
    if prior := asked.prior_observation_days:
        rules.append(f"with at least {prior:,} day{'s' * (prior > 1)} of earlier observation")
    return ", ".join(rules)


def source(found: Source | None) -> str:
    if found is None:
        return "OMOP CDM"
    version = f" {found.cdm_version}" if found.cdm_version else ""
    return f"OMOP CDM{version} ({ENGINES.get(found.engine, found.engine)})"


def reasons(results: SharedResults) -> list[str]:
    """Every warning, and every check that stands between the estimate and "supported"."""
    found = {}
    if results.verdict == "caution" and basis.basis_of(results) == "records":
        for check in results.checks:
            if check.status == "failed" and check.code in FAILED:
                found[check.code] = FAILED[check.code]
            elif check.status == "not_run" and check.code in NOT_RUN:
                found[check.code] = NOT_RUN[check.code]
    order = [check.code for check in results.checks]
    every = [*found.items()]
    every += [(each.code, each.message) for each in results.warnings if each.code not in found]
    every.sort(key=lambda each: order.index(each[0]) if each[0] in order else len(order))
    return [text for _, text in every]
