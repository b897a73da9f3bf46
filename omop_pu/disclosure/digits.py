"""Cuts the last digits of estimates, which would give away the counts behind them."""

from collections.abc import Callable
from math import floor, log10
from typing import Any, TypeVar

from pydantic import BaseModel

Model = TypeVar("Model", bound=BaseModel)


def significant(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def half_step(value: float, digits: int) -> float:
    """The most by which `significant` can have changed a positive value."""
    return float(10.0 ** (floor(log10(value)) + 1 - digits) / 2)


def mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """Changes a value, or each item of its lists and dictionaries."""
    if isinstance(value, dict):
        return {key: mapped(each, change) for key, each in value.items()}
    return [mapped(each, change) for each in value] if isinstance(value, list) else change(value)


def shortened(model: Model, digits: int) -> Model:
    def short(value: Any) -> Any:
        if isinstance(value, BaseModel):
            return shortened(value, digits)
        return significant(value, digits) if isinstance(value, float) else value

    return model.model_copy(update={name: mapped(value, short) for name, value in model})
