"""The user's declaration that verdicts are a test of known accuracy, such as a registry."""

from collections.abc import Sequence
from typing import NamedTuple

from omop_pu.core.errors import InputError
from omop_pu.review.consensus import latest_answers
from omop_pu.review.key import SampleKey
from omop_pu.review.machines import machine_as_test
from omop_pu.review.store import Reading, Role, standing
from omop_pu.study.reference import check_accuracy

NO_ERRORS = (1.0, 1.0)
"""The sensitivity and specificity of a declared test, unless the user states others."""


class Declaration(NamedTuple):
    """What one command says of the test. None leaves a figure as the folder remembers it."""

    as_test: bool
    sensitivity: float | None
    specificity: float | None


def declared_from(stored: Sequence[Reading]) -> list[Reading]:
    """Give the readings that make the stored verdicts a test. A review that has one needs none."""
    roles = {each.role for each in standing(stored)}
    if Role.TEST in roles:
        return []
    if Role.OUTSIDE not in roles and Role.MACHINE in roles:
        raise machine_as_test()
    if Role.OUTSIDE not in roles:
        raise InputError("There are no verdicts to declare a test. Give their file with --as-test.")
    latest = [each for answers in latest_answers(stored).values() for each in answers]
    outside = [each for each in latest if each.role == Role.OUTSIDE]
    return [each.model_copy(update={"role": Role.TEST, "at": 0}) for each in outside]


def with_test_accuracy(key: SampleKey, test: Declaration, readings: Sequence[Reading]) -> SampleKey:
    """Give the key with the stated accuracy, which is refused unless the readings hold a test."""
    if test.sensitivity is None and test.specificity is None:
        return key
    if not any(each.role == Role.TEST for each in standing(readings)):
        raise InputError(
            "A test's accuracy is stated, but no verdicts are declared a test. Add --as-test. For "
            "those who read charts, use --reader-sensitivity and --reader-specificity."
        )
    sensitivity, specificity = key.test_accuracy or NO_ERRORS
    if test.sensitivity is not None:
        sensitivity = test.sensitivity
    if test.specificity is not None:
        specificity = test.specificity
    check_accuracy(sensitivity, specificity)
    return key.model_copy(update={"test_accuracy": (sensitivity, specificity)})
