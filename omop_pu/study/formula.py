"""A regression's formula, in patsy's notation as statsmodels uses it, but unable to run code."""

import ast
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import comb
from typing import Any

from omop_pu.core.errors import InputError
from omop_pu.tables.table import quoted

CASE = "case"
LONGEST = 500
MOST_TERMS = 100
LARGEST_OPTION = 10
# An expansion is counted before its repeated terms are dropped, so it may exceed MOST_TERMS.
LARGEST_EXPANSION = 10 * MOST_TERMS
EXAMPLE = '"case ~ exposed + age + sex"'
TOO_MANY_TERMS = (
    f"The formula has over {MOST_TERMS} terms. Give fewer interactions or levels, and no ids."
)
MATHS = ("log", "log1p", "log2", "log10", "sqrt", "exp")
SPLINES = ("bs", "cr")
_FUNCTIONS = {"C", "I", "Q", "Treatment", "center", "standardize", *SPLINES, *MATHS}
_PLAIN = (ast.UnaryOp, ast.Compare, ast.operator, ast.unaryop, ast.cmpop, ast.Load)


@dataclass(frozen=True)
class Formula:
    text: str
    outcome: str
    terms: tuple[tuple[str, ...], ...]
    """Each term but the intercept, as the code of its factors."""

    @classmethod
    def parse(cls, text: str) -> "Formula":
        import patsy
        from patsy.parse_formula import parse_formula

        text = " ".join(text.split())
        if len(text) > LONGEST:
            raise InputError(f"A formula has at most {LONGEST} characters. Shorten it.")
        with explained():
            tree = parse_formula(text)
            _count_terms(tree)
            model = patsy.ModelDesc.from_formula(tree)
            outcomes = [x.code for term in model.lhs_termlist for x in term.factors]
            terms = [tuple(x.code for x in term.factors) for term in model.rhs_termlist]
            formula = cls(text, outcomes[0] if outcomes else CASE, tuple(filter(None, terms)))
            names = formula.names
        if len(outcomes) != 1 or CASE not in map(str.lower, names) or len(names) < 2:
            raise InputError(f"A formula has one outcome, and names {CASE}, as in {EXAMPLE}.")
        if patsy.INTERCEPT not in model.rhs_termlist:
            raise InputError("Ratios need the formula's intercept. Remove its 0 or -1.")
        if len(formula.terms) > MOST_TERMS:
            raise InputError(TOO_MANY_TERMS)
        return formula

    @property
    def factors(self) -> list[str]:
        """The code of the outcome, and of each factor of a term."""
        return list(dict.fromkeys([self.outcome, *(x for term in self.terms for x in term)]))

    @property
    def names(self) -> tuple[str, ...]:
        """The names of its variables, as it spells them."""
        return tuple(dict.fromkeys(name for code in self.factors for name in variables_in(code)))

    def takes_as_given(self, name: str) -> bool:
        """Whether a variable occurs only as `C(name)` or `I(name)`, which vouch for its values."""
        uses = [syntax_of(code) for code in self.factors if name in variables_in(code)]
        return all(map(_wraps_a_variable, uses))


@contextmanager
def explained() -> Iterator[None]:
    """Turns a failure to read or evaluate a formula into an InputError."""
    import patsy

    failures = (patsy.PatsyError, SyntaxError, RecursionError, AssertionError)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except failures as error:
        cause = getattr(error, "message", None) or "its syntax is wrong"
        raise InputError(f"The formula cannot be used: {cause}. Write it like {EXAMPLE}.") from None


def syntax_of(code: str) -> ast.expr:
    return ast.parse(code, mode="eval").body


def variables_in(code: str) -> list[str]:
    """The variables of one factor, in their order."""
    return list(dict.fromkeys(_variables(syntax_of(code))))


def is_spline(code: str) -> bool:
    return code.startswith(tuple(f"{name}(" for name in SPLINES))


def _count_terms(node: Any) -> int:
    """The most terms to which a part of patsy's parse tree expands. Too many are refused."""
    sizes = [_count_terms(each) for each in node.args]
    match node.type, sizes:
        case "*", [left, right]:
            count = left + right + left * right
        case ":", [left, right]:
            count = left * right
        case "**", [left, _]:
            power = node.args[1].token.extra if node.args[1].token else ""
            order = min(int(power), left) if str(power).isdecimal() else left
            count = sum(comb(left, size) for size in range(1, order + 1))
        case _:
            count = sum(sizes) or 1
    if count > LARGEST_EXPANSION:
        raise InputError(TOO_MANY_TERMS)
    return count


def _wraps_a_variable(node: ast.expr) -> bool:
    match node:
        case ast.Call(func=ast.Name(id="C" | "I"), args=[first, *_]):
            return isinstance(first, ast.Name) or ast.unparse(first).startswith("Q(")
    return False


def _variables(node: ast.AST) -> Iterator[str]:
    """Yields the variables, and refuses anything but those, arithmetic and the known functions."""
    match node:
        case ast.Name(id="Treatment"):
            pass
        case ast.Name(id=name) if name not in {*_FUNCTIONS, "np"} and name[0] != "_":
            yield name
        case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(name))], keywords=[]):
            yield name
        case ast.Call() if ast.unparse(node.func).removeprefix("np.") in _FUNCTIONS - {"Q"}:
            if ast.unparse(node.func) in SPLINES:
                _check_spline(node)
            for each in (*node.args, *(option.value for option in node.keywords)):
                yield from _variables(each)
        case ast.BinOp() if not (_is_number(node.left) and _is_number(node.right)):
            # Without a variable, a power or a repeated text could fill the memory.
            for side in (node.left, node.right):
                if not ((found := [*_variables(side)]) or _is_number(side)):
                    raise InputError(f"Write {quoted(ast.unparse(side))} as one number.")
                yield from found
        case ast.Constant() | ast.List() | ast.Tuple() if not any(
            isinstance(x, ast.Name | ast.BinOp | ast.Call | ast.JoinedStr) for x in ast.walk(node)
        ):
            pass
        case _ if isinstance(node, _PLAIN):
            for child in ast.iter_child_nodes(node):
                yield from _variables(child)
        case _:
            raise InputError(
                f"A formula cannot hold {quoted(ast.unparse(node))}. It takes variables, sums "
                f"and products, and these functions: {', '.join(sorted(_FUNCTIONS))}."
            )


def _check_spline(call: ast.Call) -> None:
    options = [each.value for each in call.keywords if each.arg in ("df", "degree")]
    allowed = [str(number) for number in range(LARGEST_OPTION + 1)]
    if any(ast.unparse(each) not in allowed for each in (*call.args[1:], *options)):
        raise InputError(f"A spline has at most {LARGEST_OPTION} degrees of freedom.")


def _is_number(node: ast.AST) -> bool:
    return re.fullmatch(r"-?[\d.]{1,20}", ast.unparse(node)) is not None
