"""The arguments of a table's study of new cases: its arms, and any stated accuracy."""

from collections.abc import Mapping

import pandas as pd
from pydantic import ValidationError

from omop_pu.core.errors import InputError, suggest
from omop_pu.prevalence.analysis import Assumptions
from omop_pu.study.definitions import MAX_ARMS
from omop_pu.study.follow_up import StatedAccuracy
from omop_pu.study.table_variants import TableArguments
from omop_pu.tables.cells import YES_NO
from omop_pu.tables.table import column_key, plain, quoted


def check_follow_up(arguments: TableArguments) -> None:
    """Check all that can be checked before the table is read."""
    if arguments.positive_predictive_value < 1:
        raise InputError(
            "--positive-predictive-value is for a prevalence. For new cases, give --code-ppv and "
            "--code-sensitivity."
        )
    if arguments.comparator and not arguments.arm:
        raise InputError("A comparator is one of the arms. Name their column with --arm.")
    _stated(arguments.code_sensitivity, arguments.code_ppv)


def with_arms(
    assumed: Assumptions, arguments: TableArguments, factors: pd.DataFrame
) -> Assumptions:
    """Add the arms, the comparator and the stated accuracy, spelled as the table's levels are."""
    column = next((x for x in factors if column_key(x) == column_key(arguments.arm or "")), None)
    arms = [] if column is None else sorted(map(str, factors[column].unique()))
    if column is not None and not 2 <= len(arms) <= MAX_ARMS:
        raise InputError(
            f"Column {quoted(column)} must put the persons at risk into 2 to {MAX_ARMS} arms. "
            "Check it, or leave out --arm."
        )

    def by_arm(value: object) -> object:
        if isinstance(value, Mapping) and arms:
            return {_arm(str(name), arms): share for name, share in value.items()}
        return value

    stated = _stated(by_arm(arguments.code_sensitivity), by_arm(arguments.code_ppv))
    try:
        stated.check_arms(arms)
    except ValueError as error:
        raise InputError(f"Of the codes, {error}") from None
    comparator = _arm(str(arguments.comparator), arms) if arguments.comparator else None
    return assumed.model_copy(update={"arms": column, "comparator": comparator, "stated": stated})


def _stated(sensitivity: object, ppv: object) -> StatedAccuracy:
    values = (dict(each) if isinstance(each, Mapping) else each for each in (sensitivity, ppv))
    try:
        return StatedAccuracy.model_validate(
            dict(zip(StatedAccuracy.model_fields, values, strict=True))
        )
    except ValidationError:
        raise InputError(
            "Give both --code-sensitivity and --code-ppv, each as a share above 0 and up to 1, or "
            "as one such share for each arm."
        ) from None


def _arm(name: str, arms: list[str]) -> str:
    """Find the arm that a name means. A column of 1 and 0 has the arms yes and no."""
    known = {plain(arm): arm for arm in arms}
    if plain(name) in known:
        return known[plain(name)]
    if plain(name) in YES_NO and (word := "yes" if YES_NO[plain(name)] else "no") in known:
        return known[word]
    raise InputError(f"There is no arm {quoted(name)}. {suggest(plain(name), known)}")
