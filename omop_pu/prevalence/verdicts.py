"""What a language model made of each person's chart, as the sample and the case model know it."""

from enum import IntEnum


class Verdict(IntEnum):
    NO = 0
    YES = 1
    UNSURE = 2
    """Also a yes whose quotation is not in the chart."""
    UNREAD = 3
    APART = 4
    """The person was not sent, and has a chart of people's or is like nobody who was sent."""
    UNKNOWN = -1
    """The person was not sent, by chance alone."""
