"""Evaluates the factors of a formula: its variables, and its functions of them."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from omop_pu.core.errors import InputError, suggest
from omop_pu.study.formula import MATHS, explained, is_spline, syntax_of, variables_in
from omop_pu.tables.cells import YES_NO
from omop_pu.tables.table import column_key, quoted

SUGGESTED_LEVELS = 30


@dataclass(frozen=True, eq=False)
class Factor:
    """One factor's value for each row."""

    values: np.ndarray | pd.Categorical
    """A matrix of numbers, or levels of which the first is the reference."""
    variables: frozenset[str]
    named_levels: Sequence[np.ndarray]
    """For each level that its code quotes, which rows have it."""
    reference: str | None = None
    """None for numbers, and for a comparison, whose reference is always False."""

    @property
    def width(self) -> int:
        """The number of its levels or columns."""
        if isinstance(self.values, pd.Categorical):
            return len(self.values.categories)
        return self.values.shape[1]

    @property
    def is_binary(self) -> bool:
        """Whether it is one column of 0 and 1."""
        if isinstance(self.values, pd.Categorical):
            return False
        return self.width == 1 and bool(np.isin(self.values, [0, 1]).all())


@dataclass(frozen=True)
class Treatment:
    """Names a reference level."""

    reference: object = None


def evaluate(code: str, data: Mapping[str, pd.Series], references: Mapping[str, str]) -> Factor:
    """Evaluates the code of a factor, which `Formula.parse` has found to be safe.

    `references` gives some variables their usual reference level.
    """
    categories = partial(_categories, references)
    names = variables_in(code)
    spelling = _LevelSpelling({name: data[name] for name in names})
    tree = ast.Expression(spelling.visit(syntax_of(code)))
    namespace = {**data, **_functions(), "C": categories, "Q": data.__getitem__, "__builtins__": {}}
    try:
        with explained():
            result = eval(compile(tree, "<formula>", "eval"), namespace)
            values = _as_values(result, len(next(iter(data.values()))), references)
    except InputError:
        raise
    except (TypeError, ValueError, AttributeError, LookupError, ArithmeticError) as error:
        raise InputError(
            f"The formula cannot be used: {quoted(code)} fails ({str(error)[:200]}). Arithmetic "
            "and splines need numbers, and a level is compared with ==."
        ) from None
    if is_spline(code) and np.allclose(values.sum(axis=1), 1):
        # Such a basis holds the intercept. Without its first column, the model is the same.
        values = values[:, 1:]
    reference = values.categories[0] if _has_levels(result) else None
    return Factor(values, frozenset(map(column_key, names)), spelling.named_levels, reference)


def _functions() -> dict[str, Any]:
    import patsy

    maths = {name: getattr(np, name) for name in MATHS}
    transforms = {name: getattr(patsy, name) for name in ("bs", "cr", "center", "standardize")}
    own = {"I": lambda values: values, "Treatment": Treatment}
    return {**maths, **transforms, **own, "np": SimpleNamespace(**maths)}


def _has_levels(values: object) -> bool:
    return isinstance(getattr(values, "dtype", None), pd.CategoricalDtype)


def _as_values(result: Any, rows: int, references: Mapping[str, str]) -> Any:
    if np.shape(result)[:1] != (rows,):
        raise ValueError("it has no value for each person")
    if _has_levels(result):
        # Only `C` gives a bare Categorical, and it has chosen its reference.
        levels = result if isinstance(result, pd.Categorical) else _categories(references, result)
        return levels.rename_categories(str)
    if np.asarray(result).dtype == bool:
        return pd.Categorical.from_codes(np.asarray(result, dtype=np.int8), ["False", "True"])
    return np.asarray(result, dtype=float).reshape(rows, -1)


def _categories(
    references: Mapping[str, str],
    data: Any,
    contrast: object = Treatment,
    levels: Sequence[object] | None = None,
) -> pd.Categorical:
    """A formula's `C`. It puts the reference first: the named one, the usual one or the largest."""
    if contrast is not Treatment and not isinstance(contrast, Treatment):
        raise ValueError('write its reference level as Treatment("level")')
    values = pd.Categorical(data).remove_unused_categories()
    order = values.categories.tolist() if levels is None else list(levels)
    if not set(values.categories) <= set(order):
        raise ValueError("its list of levels lacks one that persons have")
    reference = contrast.reference if isinstance(contrast, Treatment) else None
    usual = references.get(getattr(data, "name", ""))
    if reference is None and not levels and usual in order:
        reference = usual
    if reference is None:
        reference = order[0] if levels else order[np.bincount(values.codes).argmax()]
    elif reference not in order:
        # As in patsy, a whole number that is no level is a place among the levels of a text.
        if not isinstance(reference, int) or not isinstance(order[0], str):
            raise ValueError(f"nobody has the reference level {reference}")
        reference = str(reference) if str(reference) in order else order[reference]
    first = order.pop(order.index(reference))
    return values.set_categories([first, *order])


class _LevelSpelling(ast.NodeTransformer):
    """Replaces each quoted text by the level that it means, in any letter case or spacing."""

    def __init__(self, variables: Mapping[str, pd.Series]) -> None:
        self.variables = variables
        self.named_levels: list[np.ndarray] = []

    def visit_Call(self, node: ast.Call) -> ast.AST:
        # These quote a variable and an option, and no level.
        if ast.unparse(node.func) == "Q" or "constraints" in (x.arg for x in node.keywords):
            return node
        return self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        # Two variables may spell one level differently, so only the compared one counts.
        compared = {name: self.variables[name] for name in variables_in(ast.unparse(node))}
        inner = _LevelSpelling(compared)
        inner.generic_visit(node)
        self.named_levels += inner.named_levels
        return node

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        if not isinstance(node.value, str):
            return node
        for column in self.variables.values():
            level = _level_of(column, node.value)
            if level is not None:
                self.named_levels.append((column == level).to_numpy())
                return ast.copy_location(ast.Constant(level), node)
        known = [x for column in self.variables.values() for x in column.unique()]
        raise InputError(
            f"Nobody with a value for every variable has the level {quoted(node.value)}. "
            f"{suggest(node.value, map(str, known[:SUGGESTED_LEVELS]))}"
        )


def _level_of(column: pd.Series, text: str) -> str | float | None:
    """The value of a variable that a text means, if any row has it."""
    key = column_key(text)
    if _has_levels(column):
        levels = column.unique().tolist()
        if text in levels:
            return text
        return next((level for level in levels if column_key(str(level)) == key), None)
    number = float(YES_NO.get(key, pd.to_numeric(key, errors="coerce")))
    return number if (column == number).any() else None
