"""An answer as the page sends it, and what the page is told of a stored one."""

from datetime import date
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError, field_validator

from omop_pu.core.errors import InputError
from omop_pu.review.person_dates import PersonDates
from omop_pu.review.profiles import Profile
from omop_pu.review.store import Reading
from omop_pu.study.model import Period
from omop_pu.tables import onsets
from omop_pu.tables.review_sheet import EARLIEST_ONSET, YES, Answer

LONGEST_NOTE = 10_000


class Given(BaseModel, extra="forbid"):
    answer: Answer
    """Empty while the reviewer has only written a note or ticked a record."""
    certainty: Literal["low", "medium", "high", ""] = ""
    onset: str = Field(default="", pattern=r"^([0-9]{4}(-[0-9]{2}){0,2}|earlier|unknown)?$")
    evidence: tuple[str, ...] = ()
    """The ids of the ticked records."""
    notes: str = Field(default="", max_length=LONGEST_NOTE)
    seen: Literal["chart", "profile", ""] = ""
    seconds: float = Field(ge=0, allow_inf_nan=False)
    revision: int = 0

    @field_validator("onset")
    @classmethod
    def _is_a_date(cls, onset: str) -> str:
        if onset[:1].isdigit():
            _first_day(onset)
        return onset

    def as_stored(self, profile: Profile | None, dates: PersonDates | None) -> dict[str, Any]:
        """Give the fields of a reading, which cites records by date and name."""
        citations = profile.citations() if profile else {}
        evidence = tuple(citations.get(each, each) for each in self.evidence)
        outside = dates.outside(self.onset) if dates else ""
        return self.model_dump(exclude={"revision"}) | {"evidence": evidence, "outside": outside}


def read_given(
    sent: bytes, profile: Profile | None, period: Period | None, dates: PersonDates | None
) -> Given:
    remedy = onsets.REMEDY if dates else "Write the onset as 2018, 2018-03 or 2018-03-27."
    try:
        given = Given.model_validate_json(sent)
    except ValidationError as error:
        if error.errors()[0]["loc"] == ("onset",):
            raise InputError(remedy) from None
        raise InputError("The answer cannot be read. Load the page again.") from None
    if given.onset[:1].isdigit():
        _check_onset(given, profile, period, dates)
    elif given.onset and not dates:
        raise InputError(remedy)
    elif dates and given.answer == YES and not given.onset:
        raise InputError("A yes needs its onset: a date, earlier or unknown.")
    return given


def _check_onset(
    given: Given, profile: Profile | None, period: Period | None, dates: PersonDates | None
) -> None:
    onset = _first_day(given.onset)
    earliest = EARLIEST_ONSET
    if period and profile and profile.age is not None:
        earliest = period.start.year - profile.age - 1
    if onset.year < earliest:
        raise InputError(f"The onset {given.onset} lies before this person's birth. Correct it.")
    if onset > date.today():
        raise InputError(f"The onset {given.onset} lies in the future. Correct it.")
    if dates and given.answer == YES and onset > dates.risk_end:
        raise InputError(
            f"The time at risk ends on {dates.risk_end}, so a later onset makes no case. Correct "
            "the onset, or answer no."
        )
    if period and not dates and given.answer == YES and onset > period.end:
        raise InputError(
            f"A case cannot begin after the period, which ends on {period.end}. Correct the onset "
            "or the answer."
        )


def _first_day(onset: str) -> date:
    return date.fromisoformat(f"{onset}-01-01"[:10])


def as_sent(reading: Reading, profile: Profile | None) -> dict[str, Any]:
    """Give a stored reading in the form in which the page would send it."""
    citations = profile.citations() if profile else {}
    ids = {words: id_ for id_, words in citations.items()}
    evidence = [ids.get(each, each) for each in reading.evidence]
    fields = reading.model_dump(include=set(Given.model_fields))
    return fields | {"evidence": evidence, "revision": reading.at}
