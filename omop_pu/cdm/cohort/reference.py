"""Each person's result of the study's reference test."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from omop_pu.cdm.cohort.concept_sets import concept_names
from omop_pu.cdm.cohort.window import window_values
from omop_pu.cdm.db.database import Database
from omop_pu.cdm.query.alignment import locate
from omop_pu.cdm.query.rendering import Values
from omop_pu.cdm.tables import RESULT_TABLES
from omop_pu.cdm.values import Integers
from omop_pu.core.errors import InputError
from omop_pu.core.notice import Notice
from omop_pu.results.warnings import notice
from omop_pu.study.model import Study
from omop_pu.study.reference import ReferenceTest

UNITS_NAMED = 10
_ROW = np.dtype(
    [
        *((name, np.int64) for name in ("person_id", "day_number", "has_amount")),
        ("amount", np.float64),
        *((name, np.int64) for name in ("value_concept_id", "unit_concept_id")),
    ]
)


def reference_values(study: Study) -> Values:
    return {**window_values(study), "reference_concept_ids": study.reference_concept_ids}


def reference_results(
    database: Database, study: Study, test: ReferenceTest, person_ids: Integers
) -> tuple[NDArray[np.float64], list[Notice]]:
    """For each person 1 if positive, 0 if negative and NaN if untested, with any warnings."""
    values, chunks = reference_values(study), [np.empty(0, _ROW)]
    for table in database.present(RESULT_TABLES):
        found = database.tables[table]
        database.stream("reference_results", values, _ROW, chunks.append, inspected=found)
    records = np.concatenate(chunks)
    records = records[locate(person_ids, records["person_id"])[1]]
    if not len(records):
        raise InputError(
            "Nobody in the population has a record of the reference test in measurement or "
            "observation, in the window and under observation. Check reference.concept_ids, whose "
            "descendants are not searched, or widen the period or lookback_days."
        )
    readable = records[records["has_amount" if test.is_numeric else "value_concept_id"] != 0]
    if not len(readable):
        raise InputError(_explain_no_value(test))
    results = _in_units(database, test, readable)
    notices = list(_unit_notices(database, values, test, results, len(readable)))
    if len(readable) < len(records):
        column = "value_as_number" if test.is_numeric else "value_as_concept_id"
        notices.append(notice("reference_without_value", column=column))

    rows, positive = locate(person_ids, results["person_id"])[0], _is_positive(test, results)
    if test.result == "latest":
        last_day = np.full(len(person_ids), np.iinfo(np.int64).min)
        np.maximum.at(last_day, rows, results["day_number"])
        positive &= results["day_number"] == last_day[rows]
    answers = np.full(len(person_ids), np.nan)
    answers[rows] = 0
    answers[rows[positive]] = 1
    if np.ptp(answers[rows]) == 0:
        rule = "the threshold against the results' scale and unit"
        raise InputError(
            f"{'Everybody' if positive.any() else 'Nobody'} who has a result of the reference "
            f"test is positive, so it tells no case from a non-case. Check "
            f"{rule if test.is_numeric else 'reference.value_concept_ids'}, and that negative and "
            "positive results are both recorded."
        )
    return answers, notices


def _is_positive(test: ReferenceTest, results: np.ndarray) -> NDArray[np.bool_]:
    # A column of 32-bit floats holds 5.7 as 5.6999998, which must still reach a threshold of 5.7.
    amounts = results["amount"].astype(np.float32)
    if test.at_least is not None:
        return amounts >= np.float32(test.at_least)
    if test.at_most is not None:
        return amounts <= np.float32(test.at_most)
    return np.isin(results["value_concept_id"], test.value_concept_ids)


def _explain_no_value(test: ReferenceTest) -> str:
    if test.is_numeric:
        return (
            "No record of the reference test has a number in value_as_number: the results are "
            "text or empty. Load the scores as numbers, or, if the results are concepts, give "
            "reference.value_concept_ids in place of the threshold."
        )
    return (
        "No record of the reference test has a concept in value_as_concept_id. Map the results to "
        "concepts, or, if they are numbers, give reference.at_least or at_most."
    )


def _in_units(database: Database, test: ReferenceTest, results: np.ndarray) -> np.ndarray:
    units = set(np.unique(results["unit_concept_id"]).tolist())
    if not units.isdisjoint(test.unit_concept_ids):
        return results[np.isin(results["unit_concept_id"], test.unit_concept_ids)]
    if not test.unit_concept_ids and (len(units - {0}) < 2 or not test.is_numeric):
        return results
    names = concept_names(database, units - {0}) | {0: "none recorded"}
    listed = ", ".join(
        f"{unit} ({names.get(unit) or 'unnamed'})" for unit in sorted(units)[:UNITS_NAMED]
    )
    fault = "none of the study's units" if test.unit_concept_ids else "several units"
    raise InputError(
        f"The results of the reference test are in {fault}: they have {listed}. List those that "
        "the threshold is meant for as reference.unit_concept_ids."
    )


def _unit_notices(
    database: Database, values: Values, test: ReferenceTest, results: np.ndarray, readable: int
) -> Iterator[Notice]:
    if len(results) < readable:
        yield notice("reference_units.left_out")
    unmapped = results["unit_concept_id"] == 0
    if test.is_numeric and unmapped.any():
        spellings = {
            text
            for table in database.present(RESULT_TABLES)
            for text in database.rows("reference_units", values, inspected=database.tables[table])
        }
        if len(spellings) > 1 or not (unmapped.all() or test.unit_concept_ids):
            yield notice("reference_units")
