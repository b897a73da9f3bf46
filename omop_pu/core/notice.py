"""A warning that travels with the results."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Notice:
    """What was found and what to do about it.

    The message is shared as it stands, so it holds no count of persons, path or host.
    """

    code: str
    message: str
