"""A binomial standard error gives its count back, so it may say no more than its interval."""

from collections.abc import Iterator
from typing import Any

from omop_pu.disclosure.digits import Model, mapped, significant
from omop_pu.results.classes import Value

DIGITS = 2
INTERVAL_WIDTH = 2 * 1.96
"""In standard errors."""


def with_safe_errors(shown: Model, private: Value) -> Model:
    """Where any rule changed an interval, its standard error comes from the limits as shown."""
    exact = set(map(_interval, _models(private)))

    def safe(model: Any) -> Any:
        if not isinstance(model, Value):
            return model
        changes = {name: mapped(value, safe) for name, value in model}
        _, lower, upper, error = interval = _interval(model)
        if error is not None and interval not in exact:
            known = lower is not None and upper is not None
            changes["standard_error"] = (
                significant((upper - lower) / INTERVAL_WIDTH, DIGITS) if known else None
            )
        return model.model_copy(update=changes)

    result: Model = safe(shown)
    return result


def _interval(model: Value) -> tuple[Any, ...]:
    fields = vars(model)
    return tuple(map(fields.get, ("estimate", "lower", "upper", "standard_error")))


def _models(value: Any) -> Iterator[Value]:
    if isinstance(value, Value):
        yield value
        value = vars(value)
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _models(each)
