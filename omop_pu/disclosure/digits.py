"""Cuts the last digits of estimates, which would give away the counts behind them."""

from math import floor, log10
from typing import Any, TypeVar

from pydantic import BaseModel

Model = TypeVar("Model", bound=BaseModel)


def significant(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def half_step(value: float, digits: int) -> float:
    """The most by which `significant` can have changed a positive value."""
    return float(10.0 ** (floor(log10(value)) + 1 - digits) / 2)


def shortened(model: Model, digits: int) -> Model:
    def short(value: Any) -> Any:
        if isinstance(value, BaseModel):
            return shortened(value, digits)
        if isinstance(value, dict):
            return {key: short(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(short, value))
        return significant(value, digits) if isinstance(value, float) else value

    return model.model_copy(update={name: short(value) for name, value in model})
