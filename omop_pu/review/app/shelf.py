"""What the page shows beside the queue: the question, and each person's id and records."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from omop_pu.review.lists import Listed
from omop_pu.review.person_dates import PersonDates
from omop_pu.review.profiles import Profile
from omop_pu.study.model import Period


@dataclass(frozen=True)
class Shelf:
    profile: Callable[[str], Profile | None]
    """Gives a person's profile, and reads it from the data if need be."""
    shown_id: Callable[[str], str]
    condition: str
    dates: str
    period: Period | None = None
    """None for a table."""
    case_definition: str | None = None
    instructions: str | None = None
    terms: Sequence[str] = ()
    lists: Mapping[str, Listed] = field(default_factory=dict)
    """By person, where the page shows the lists of `cases`."""
    person_dates: Callable[[str], PersonDates | None] = field(default=lambda _: None)
    """Gives them in a study with follow-up."""
