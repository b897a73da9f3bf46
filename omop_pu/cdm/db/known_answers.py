"""The self-test's queries, with what each is given and what each of its columns must hold."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

import numpy as np

from omop_pu.cdm.db.scopes import IdList, IdRange
from omop_pu.cdm.db.templates import Applied, Values
from omop_pu.core.draws import sample_key

UNICODE = "characters outside ASCII"


class Known(NamedTuple):
    """A column's right answer, and the construct that it tries."""

    answer: int | float | str
    construct: str


@dataclass(frozen=True)
class Trial:
    """One query, which gives one row."""

    template: str
    subject: str
    values: Values
    known: Mapping[str, Known]
    """By column, in the query's order."""
    habits: tuple[str, ...] = ()
    """For each further column, what a 1 in it says. No study depends on these."""


_PERSON_IDS = np.array([1 - 2**63, -7, 0, 2**31, 2**53, 2**53 + 1, 2**63 - 1])
"""Those of self_test_persons.sql."""


@dataclass(frozen=True)
class _KnownKeys:
    """In place of a sample: the persons whose key in SQL is one that Python computes."""

    def condition(self, person_id: Any) -> Any:
        keys = sample_key(_PERSON_IDS, seed=0).tolist()
        return sample_key(person_id, seed=0).isin(*keys)


_DATES = Trial(
    "self_test_dates",
    "dates",
    {
        "leap_day": date(2020, 2, 29),
        "new_year": date(2021, 1, 1),
        "origin": date(1970, 1, 1),
        "earliest": date.min,
        "latest": date.max,
    },
    {
        "days_forward": Known(307, "the days between two dates"),
        "days_back": Known(-307, "the days between two dates"),
        "earliest_day": Known(-719_162, "dates in the years 1 and 9999"),
        "latest_day": Known(2_932_896, "dates in the years 1 and 9999"),
        "days_added": Known(59, "the sum of a date and some days"),
        "year_part": Known(2020, "the year of a date"),
        "month_part": Known(2, "the month of a date"),
        "day_part": Known(29, "the day of a date"),
        "in_order": Known(1, "the order of dates"),
        "day_of_time": Known(1, "the cast of a time to a date"),
        "day_of_text": Known(4, "the cast of a text to a date"),
    },
)

_NUMBERS = Trial(
    "self_test_numbers",
    "numbers",
    {"id_range": IdRange(above=-7, up_to=2**53), "known_keys": _KnownKeys()},
    {
        "highest_id": Known(2**63 - 1, "ids of 64 bits"),
        "lowest_id": Known(1 - 2**63, "ids of 64 bits"),
        "in_range": Known(3, "a range of ids"),
        "keyed": Known(len(_PERSON_IDS), "the remainders by which persons are sampled"),
        "amount": Known(16_777_217.25, "the cast to a float of 64 bits"),
        "is_finite": Known(1, "the comparison of floats"),
        "filled": Known(-1, "empty values"),
    },
)

_WINDOWS = Trial(
    "self_test_windows",
    "window frames",
    {"periods": Applied("self_test_periods"), "spans_until": date(2020, 12, 31)},
    {
        "stretches": Known(3, "window frames"),
        "observed_days": Known(32, "window frames"),
        "persons": Known(2, "the count of distinct values"),
        "joined": Known(1, "outer joins"),
        "last_start": Known(27, "the numbering of rows"),
    },
)

_TEXT = Trial(
    "self_test_text",
    "text",
    {
        "punctuation": "it's 5% [a\\b] :c",
        "patterns": ["%post%traumatic%"],
        "inside": ["43."],
        "family": ["F4?.1*"],
        # Each would match the code if it were read as a pattern of LIKE.
        "wildcards": ["F_3.10", "F%", "[A-Z]43.10"],
        "unit_texts": ["MG/L", "UG/L", "μG/L"],
    },
    {
        "cleaned": Known("I2510", "TRIM, REPLACE and UPPER"),
        "lowered": Known("history of post-traumatic stress disorder", "LOWER"),
        "piece": Known("43", "SUBSTRING"),
        "code_length": Known(6, "LENGTH"),
        "joined": Known("30981F43.10", "the joining of texts"),
        "after_nothing": Known("F43.10", "empty texts"),
        "long_text": Known("HISTORY OF POST-TRAUMATIC STRESS DISORDER", "the cast to text"),
        "punctuation": Known("it's 5% [a\\b] :c", "quotes and backslashes in a text"),
        "by_shape": Known(1, "LIKE"),
        "by_term": Known(1, "LIKE"),
        "by_piece": Known(1, "the search for a piece of text"),
        "by_pattern": Known(1, "the patterns of codes"),
        "by_digit": Known(1, "the order of digits and letters"),
        "one_word": Known(1, "classes of characters in brackets"),
        "bound_text": Known("≤5.4", UNICODE),
        "is_bound": Known(1, UNICODE),
        "false_bound": Known(0, UNICODE),
        "unit_place": Known(3, UNICODE),
    },
    habits=("letter case", "trailing spaces"),
)

_LISTS = Trial(
    "self_test_lists",
    "long lists of ids",
    {
        # So many travel in two pieces, and one of the ids that are sought lies in the second.
        "person_sample": IdList(np.array([1 - 2**63, -7, *range(1, 3_000), 2**53 + 1])),
        "concept_ids": [*range(1_500), 2**31],
    },
    {
        "among_persons": Known(3, "a long list of persons"),
        "among_concepts": Known(2, "a long list of concepts"),
        "elsewhere": Known(5, "a long list of concepts"),
    },
)

TRIALS = (_DATES, _NUMBERS, _WINDOWS, _TEXT, _LISTS)
