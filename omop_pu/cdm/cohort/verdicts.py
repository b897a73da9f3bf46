"""Judges each kind of result of one test. One that settles nothing is no result."""

from collections.abc import Mapping
from math import inf, isnan, nan
from typing import Any

import numpy as np
import pandas as pd

from omop_pu.cdm.cohort.units import Units
from omop_pu.cdm.cohort.vocabulary import with_successors
from omop_pu.cdm.db.database import Database
from omop_pu.cdm.meanings import Answer, answer_in, bound_in, plain_words
from omop_pu.cdm.placeholders import PLACEHOLDERS, placeholders
from omop_pu.study.reference import SEXES, Criterion

NO_VALUE, DECLINED, PLACEHOLDER = "no usable value", "no answer", "a placeholder"
OTHER_UNIT, BOUND = "another unit", "a bound that spans the threshold"
IMPOSSIBLE = "a number outside the possible range"
_SAME_ANSWERS = ({Answer.YES, Answer.DETECTED}, {Answer.NO, Answer.UNDETECTED})


def judge(
    database: Database, test: Criterion, kinds: pd.DataFrame, names: Mapping[int, str]
) -> tuple[np.ndarray, np.ndarray]:
    """Each kind's 1, 0 or NaN, in a row for each of `SEXES`, and the reason for a NaN."""
    return (_by_threshold if test.bound else _by_concept)(database, test, kinds, names)


def _texts(kind: Any, names: Mapping[int, str]) -> tuple[str, ...]:
    return names[kind.value_id], kind.value_string, kind.value_text


def _by_concept(
    database: Database, test: Criterion, kinds: pd.DataFrame, names: Mapping[int, str]
) -> tuple[np.ndarray, np.ndarray]:
    listed = with_successors(database, test.value_concept_ids)
    words = {plain_words(names[id_]) for id_ in test.value_concept_ids} - {""}
    meant = set(map(answer_in, words))
    alike = set().union(*(same for same in _SAME_ANSWERS if same & meant))

    def judged(kind: Any) -> tuple[float, str]:
        texts = _texts(kind, names)
        said = set(map(answer_in, texts)) - {None}
        # Source text is read where no concept has a name.
        own = texts[:1] if texts[0] else texts[1:]
        if kind.value_id in listed or words.intersection(map(plain_words, own)):
            return 1, ""
        if Answer.NONE in said:
            return nan, DECLINED
        if alike.intersection(map(answer_in, own)):
            return 1, ""
        is_opposite = said and (alike or said <= _SAME_ANSWERS[1])
        return (0, "") if kind.value_id or is_opposite else (nan, NO_VALUE)

    verdicts, reasons = zip(*map(judged, kinds.itertuples()), strict=True)
    return np.array([verdicts] * len(SEXES), dtype=float), np.array(reasons, dtype=object)


def with_readings(kinds: pd.DataFrame, names: Mapping[int, str]) -> pd.DataFrame:
    """Adds each kind's `operator` and `word`, and an `amount` that only its text holds."""
    read = [_reading(kind, names) for kind in kinds.itertuples()]
    return kinds.assign(**dict(pd.DataFrame(read, columns=["operator", "amount", "word"]).items()))


def _by_threshold(
    database: Database, test: Criterion, kinds: pd.DataFrame, names: Mapping[int, str]
) -> tuple[np.ndarray, np.ndarray]:
    kinds = with_readings(kinds, names)
    word, operator = kinds["word"], kinds["operator"]
    reasons = np.where(word == Answer.NONE, DECLINED, NO_VALUE).astype(object)
    usable = kinds["amount"].notna() & ~word.isin([Answer.NONE, Answer.UNDETECTED])

    def set_aside(wrong: pd.Series, reason: str) -> None:
        reasons[wrong.index[wrong]] = reason
        usable[wrong.index[wrong]] = False

    ranges = Units(database, test, kinds).ranges()
    set_aside(usable & _is_impossible(kinds, ranges), IMPOSSIBLE)
    may_be_placeholder = (operator == "=") & ranges["lowest"].isna()
    # Before the units, since a placeholder often has none, and again within each unit.
    set_aside(_is_placeholder(kinds[usable & may_be_placeholder]), PLACEHOLDER)
    units = pd.Series(next(iter(test.limits)), kinds.index, dtype=object)
    if usable.any():
        found = Units(database, test, kinds[usable]).thresholds()
        set_aside(found.isna(), OTHER_UNIT)
        units[usable] = found
        for _, alike in kinds[usable & may_be_placeholder].groupby(units):
            set_aside(_is_placeholder(alike), PLACEHOLDER)
    reasons[usable] = BOUND

    # A column of 32-bit floats holds 5.7 as 5.6999998, which must still reach a threshold of 5.7.
    amount = kinds["amount"].to_numpy(np.float32)
    low = np.where(operator == ">", np.nextafter(amount, np.float32(inf)), amount)
    high = np.where(operator == "<", np.nextafter(amount, np.float32(-inf)), amount)
    low[operator.isin(["<", "<="])], high[operator.isin([">", ">="])] = -inf, inf
    is_high = test.bound in ("at_least", "above")
    verdicts = np.full((len(SEXES), len(kinds)), nan)
    for sex, own in zip(SEXES, verdicts, strict=True):
        limits = {unit: x[sex] if isinstance(x, dict) else x for unit, x in test.limits.items()}
        limit = units.map(limits).to_numpy(np.float32)
        if test.bound in ("above", "at_most"):
            limit = np.nextafter(limit, np.float32(inf))
        own[usable & (low >= limit)], own[usable & (high < limit)] = is_high, not is_high
        if is_high:
            # A verdict with no number is taken at its word. "Detected" is none: it may be a trace.
            bare = np.isnan(amount) | (reasons == PLACEHOLDER) | (reasons == IMPOSSIBLE)
            own[bare & (word == Answer.YES)], own[bare & (word == Answer.NO)] = 1, 0
        if min(limits.values()) > 0:
            own[word == Answer.UNDETECTED] = not is_high
    return verdicts, reasons


def _reading(kind: Any, names: Mapping[int, str]) -> tuple[str, float, Answer | None]:
    """A result's operator, its number or NaN, and what its words say."""
    texts, amount = _texts(kind, names), kind.amount
    operator = bound_in(names[kind.operator_id])[0]
    said = set(map(answer_in, texts))
    for text in texts:
        written, number = bound_in(text)
        if written != "=":
            operator = written
            # A loader may have stored half of the bound, or one unit less.
            amount = amount if number is None else number
        elif isnan(amount) and number is not None and text.strip()[-1].isdigit():
            amount = number
    return operator, amount, next((each for each in reversed(Answer) if each in said), None)


def _is_impossible(kinds: pd.DataFrame, ranges: pd.DataFrame) -> pd.Series:
    """Whether no number in the range fits the result. A bound such as ">0" fits many."""
    # As with a threshold, a column of 32-bit floats must still reach the range's ends.
    amount = kinds["amount"].astype(np.float32)
    ends = ranges.astype(np.float32)
    too_low = (amount < ends["lowest"]) & ~kinds["operator"].isin([">", ">="])
    too_high = (amount > ends["highest"]) & ~kinds["operator"].isin(["<", "<="])
    return too_low | too_high


def _is_placeholder(results: pd.DataFrame) -> pd.Series:
    amounts = results["amount"].round(2)
    shaped = amounts.isin(PLACEHOLDERS)
    counts = results["records"][shaped].groupby(amounts[shaped]).sum()
    others = amounts[~shaped].repeat(results["records"][~shaped]).tolist()
    found = placeholders(
        others, dict(zip(counts.index, counts, strict=True)), results["records"].sum()
    )
    return amounts.isin(found)


def explain_no_value(test: Criterion, reasons: set[str]) -> str:
    if reasons != {NO_VALUE}:
        return (
            "No result of the reference test says whether it is positive: the records have "
            f"{' or '.join(sorted(reasons))}. Check the keys under [reference] against them."
        )
    if test.bound:
        return (
            "No record of the reference test has a number in value_as_number: the results are "
            "text or empty. Load the scores as numbers, or, if the results are concepts, give "
            "reference.value_concept_ids in place of the threshold."
        )
    return (
        "No record of the reference test has a concept in value_as_concept_id. Map the results to "
        "concepts, or, if they are numbers, give reference.at_least or at_most."
    )
