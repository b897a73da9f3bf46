"""A warning that travels with the results."""

from dataclasses import dataclass, field

NoticeValue = bool | int | float | str | list[int] | list[str] | dict[str, float] | None


@dataclass(frozen=True)
class Notice:
    """What was found and what to do about it. Make one with `results.warnings.notice`.

    Attributes
    ----------
    code : str
        The stable name of the warning.
    message : str
        Its words. Code below the catalogue leaves them empty, and the results fill them in.
        Shared results never copy them, but word the warning anew from what may be shown.
    values : dict
        What the words are made from. In shared results, a withheld value is None.
    """

    code: str
    message: str = ""
    values: dict[str, NoticeValue] = field(default_factory=dict, hash=False)
