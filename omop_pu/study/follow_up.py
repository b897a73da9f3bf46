"""The time at risk of a cohort study, in days from each person's index date."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, model_validator

from omop_pu.study.definitions import MAX_DAYS, DaysOrAll, Section

COHORT_END: Literal["cohort_end"] = "cohort_end"


def _read_start(value: object) -> object:
    if type(value) is int and 0 <= value <= MAX_DAYS:
        return value
    raise ValueError(f"write a number of days from 0 to {MAX_DAYS}. The index date is day 0.")


def _read_end(value: object) -> object:
    if value == COHORT_END or (type(value) is int and 0 <= value <= MAX_DAYS):
        return value
    raise ValueError(f'write a number of days from 0 to {MAX_DAYS}, or "{COHORT_END}".')


def _read_accuracy(value: object) -> object:
    shares = list(value.values()) if isinstance(value, dict) else [value]
    if value is not None and not (shares and all(map(_is_share, shares))):
        raise ValueError(
            "write a number above 0 and up to 1, or one for each arm, as in { 1 = 0.7, 2 = 0.4 }."
        )
    return {str(arm): share for arm, share in value.items()} if isinstance(value, dict) else value


def _is_share(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 < value <= 1


Accuracy = Annotated[float | dict[str, float] | None, BeforeValidator(_read_accuracy)]
"""One value for everybody, or one for each arm."""


class StatedAccuracy(Section):
    """How well the codes find new cases, as far as the user knows that from elsewhere."""

    sensitivity: Accuracy = None
    positive_predictive_value: Accuracy = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.sensitivity is None) != (self.positive_predictive_value is None):
            raise ValueError("give both sensitivity and positive_predictive_value, or neither.")
        return self

    def check_arms(self, arms: Sequence[str]) -> None:
        """Refuse values by arm that are not for exactly these arms."""
        for name in StatedAccuracy.model_fields:
            value = getattr(self, name)
            if not isinstance(value, dict) or set(value) == set(arms):
                continue
            if not arms:
                raise ValueError(f"the {name} is given by arm, and there are none. Give one value.")
            raise ValueError(
                f"the {name} is given for {', '.join(value)}, and the arms are {', '.join(arms)}. "
                "Give one value for each arm."
            )

    def of_arm(self, arm: str) -> tuple[float, ...]:
        """Give an arm's sensitivity and PPV, or nothing if none is stated."""
        values = (self.sensitivity, self.positive_predictive_value)
        return tuple(x[arm] if isinstance(x, dict) else x for x in values if x is not None)


class FollowUp(StatedAccuracy):
    """The days on which a person can become a new case.

    Attributes
    ----------
    start : int
        The first day at risk. The index date is day 0.
    end : int or "cohort_end"
        The last day at risk, unless observation ends earlier.
    washout_days : int or "all"
        The days before the index date in which a code of the condition excludes the person.
    sensitivity, positive_predictive_value : float, dict or None
        The codes' accuracy for new cases, if it is known. A dictionary gives it by cohort id.
    """

    start: Annotated[int, BeforeValidator(_read_start)] = 1
    end: Annotated[int | Literal["cohort_end"], BeforeValidator(_read_end)] = COHORT_END
    washout_days: DaysOrAll = 365

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if self.end != COHORT_END and self.end < self.start:
            raise ValueError(
                f"the end ({self.end}) is before the start ({self.start}). Swap or correct them."
            )
        return self

    def __hash__(self) -> int:
        return hash(self.days)

    @property
    def days(self) -> tuple[int, int | str, int | str]:
        """The start, the end and the washout, which decide who is at risk and when."""
        return self.start, self.end, self.washout_days
