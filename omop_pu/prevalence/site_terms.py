"""Says which regression terms of different sites are the same contrast, and why others are not."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from omop_pu.results.models import SharedResults, Term
from omop_pu.results.term_names import parts_of, references_of, with_levels_exchanged
from omop_pu.study.formula import is_spline

NAME_THE_LEVEL = 'name one level at every site, as in C(race, Treatment("White"))'


class TermKey(NamedTuple):
    """What a term means. Sites are pooled where all of it agrees."""

    formula: str
    measure: str
    name: str
    reference: tuple[tuple[str, str], ...] | None
    """The reference level of each factor, or None if one is not known."""
    on_spline: bool = False
    """A spline's knots are each site's own quantiles, so its terms differ in meaning."""

    @property
    def comparable(self) -> bool:
        return self.reference is not None and not self.on_spline

    def is_of_same_factors(self, other: "TermKey") -> bool:
        same_model = (self.formula, self.measure) == (other.formula, other.measure)
        return same_model and parts_of(self.name).keys() == parts_of(other.name).keys()

    def opposite(self) -> "TermKey | None":
        """For a main effect, the contrast of its reference level with its own level."""
        reference = dict(self.reference or ())
        for factor, level in reference.items():
            if exchanged := with_levels_exchanged(self.name, factor, level):
                name, new_level = exchanged
                return self._replace(name=name, reference=_sorted(reference | {factor: new_level}))
        return None


def site_terms(results: SharedResults) -> Iterator[tuple[TermKey, Term]]:
    """Each shared term of a site, with its meaning."""
    for fit in results.regressions:
        formula = " ".join(fit.formula.replace("~", " ~ ").replace("+", " + ").split())
        factors = {name: parts_of(name).keys() for name in fit.terms}
        with_spline = [codes for codes in factors.values() if any(map(is_spline, codes))]
        for name, term in fit.terms.items():
            levels = references_of(fit, name, results.characteristics)
            reference = None if levels is None else _sorted(levels)
            on_spline = any(factors[name] <= codes for codes in with_spline)
            yield TermKey(formula, fit.measure, name, reference, on_spline), term


def why_unlike(wanted: TermKey, results: SharedResults) -> str | None:
    """Why a site's terms of the same factors are not this contrast, if its reference is why."""
    for key, _ in site_terms(results):
        if not key.is_of_same_factors(wanted):
            continue
        if key.reference is None:
            return f"its reference level is not known; fit it again, and {NAME_THE_LEVEL}"
        if key.reference != wanted.reference:
            levels = " and ".join(level for _, level in key.reference)
            return f"its reference level is {levels}; {NAME_THE_LEVEL}"
    return None


def unlike_terms(runs: Mapping[str, SharedResults]) -> list[str]:
    """The terms of a common model that a site cannot pool for their reference levels or knots."""
    keys = {site: [key for key, _ in site_terms(results)] for site, results in runs.items()}
    found = []
    for site, own in keys.items():
        others = {key for other, theirs in keys.items() if other != site for key in theirs}
        for key in own:
            if key.comparable and (key in others or key.opposite() in others):
                continue
            alike = [other for other in others if key.is_of_same_factors(other)]
            if any(not key.comparable or other.reference != key.reference for other in alike):
                found.append(f"{':'.join(parts_of(key.name))} in “{key.formula}” at {site}")
    return list(dict.fromkeys(found))


def _sorted(levels: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    return tuple(sorted(levels.items()))
