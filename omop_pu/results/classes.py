"""The disclosure classes. Each field of the results, and each value of a warning, declares one."""

from enum import Enum, auto

from pydantic import BaseModel, ConfigDict
from pydantic.fields import FieldInfo


class Disclosure(Enum):
    SETTING = auto()
    """The user chose it. Always shared."""
    FREE = auto()
    """Free of persons: it gives back no count. Always shared."""
    COUNT = auto()
    """A number of persons or records. Hidden unless a rule releases it."""
    DERIVED = auto()
    """Computed from counts. Hidden unless a rule releases it."""
    PREVALENCE = auto()
    """A model's estimate of the share of cases. Hidden with its population's coded count, and
    restated from the rounded coded share when counts are rounded."""
    RATIO = auto()
    """Any other estimate from a whole population. Hidden with its coded count, and cut to two
    digits when counts are rounded. A ratio of counts that can be small is `DERIVED` instead."""
    INHERITED = auto()
    """A number inside an estimate, which is treated as the field that holds the estimate."""
    STANDARD_ERROR = auto()
    """Shared beside an exact interval. Otherwise it is computed from the interval as shown."""
    FEATURES = auto()
    """Names of features, each shared only if enough persons are known to have it."""
    NAMED_COUNTS = auto()
    """Numbers of persons by the name of a code or group. A small one is left out with its name,
    and the others are rounded, so that no difference from another count is exact."""
    NESTED = auto()
    """Models or warnings, whose own fields declare their classes."""
    PRIVATE = auto()
    """Never shared."""


SETTING, FREE, PRIVATE = Disclosure.SETTING, Disclosure.FREE, Disclosure.PRIVATE
COUNT, DERIVED, FEATURES = Disclosure.COUNT, Disclosure.DERIVED, Disclosure.FEATURES
PREVALENCE, RATIO, NESTED = Disclosure.PREVALENCE, Disclosure.RATIO, Disclosure.NESTED
INHERITED, STANDARD_ERROR = Disclosure.INHERITED, Disclosure.STANDARD_ERROR
NAMED_COUNTS = Disclosure.NAMED_COUNTS


class Value(BaseModel):
    """A model of the results. Each field is `Annotated` with its disclosure class."""

    model_config = ConfigDict(frozen=True, from_attributes=True)


def class_of(field: FieldInfo) -> Disclosure | None:
    return next((each for each in field.metadata if isinstance(each, Disclosure)), None)
