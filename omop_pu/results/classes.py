"""The disclosure classes. Each field of the results, and each value of a warning, declares one."""

from enum import Enum, auto


class Disclosure(Enum):
    SETTING = auto()
    """The user chose it. Always shared."""
    FREE = auto()
    """It gives back no count of persons. Always shared."""
    COUNT = auto()
    """A number of persons or records. Hidden unless a rule releases it."""
    DERIVED = auto()
    """Computed from counts. Hidden unless a rule releases it."""
    RATIO = auto()
    """Hidden with its population's coded count, and cut to two digits when counts are rounded."""
    FEATURES = auto()
    """Names of features, each shared only if enough persons are known to have it."""
    PRIVATE = auto()
    """Never shared."""


SETTING, FREE, PRIVATE = Disclosure.SETTING, Disclosure.FREE, Disclosure.PRIVATE
COUNT, DERIVED, FEATURES = Disclosure.COUNT, Disclosure.DERIVED, Disclosure.FEATURES
RATIO = Disclosure.RATIO
