"""Finds the figures that several sites have in common, and pools each."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from omop_pu.prevalence.pooling import Measured, pool
from omop_pu.prevalence.site_terms import TermKey, site_terms, why_unlike
from omop_pu.results.comparison import Kind, Pooled, Scale
from omop_pu.results.estimate import Estimate
from omop_pu.results.models import Basis, Prevalence, SharedResults, Stratum

Runs = Mapping[str, SharedResults]
Levels = tuple[tuple[str, str], ...]

BASES: tuple[Basis, ...] = ("review", "reference", "records")
ACCURACIES = ("sensitivity", "specificity", "ppv", "npv")


class Subject(NamedTuple):
    """What a figure is of. Sites are pooled where all of it agrees."""

    kind: Kind
    levels: Levels = ()
    reference: Levels = ()
    name: str | None = None
    term: str | None = None
    measure: str | None = None
    definition: str = ""

    @property
    def scale(self) -> Scale:
        if self.kind not in ("ratio", "regression"):
            return "share"
        return "difference" if self.measure == "difference" else "ratio"

    @classmethod
    def of_term(cls, key: TermKey) -> "Subject":
        return cls("regression", (), key.reference or (), key.formula, key.name, key.measure)

    @property
    def term_key(self) -> TermKey:
        return TermKey(self.name or "", self.measure or "", self.term or "", self.reference)

    def opposite(self) -> "Subject | None":
        """The same two groups in the other order, if it contrasts two."""
        if self.kind == "ratio":
            return self._replace(levels=self.reference, reference=self.levels)
        key = self.term_key.opposite() if self.kind == "regression" else None
        return Subject.of_term(key) if key else None


class Offer(NamedTuple):
    """One site's figure, from each of its independent sources, and from the codes alone."""

    sources: list[Measured]
    of_codes: Estimate | None = None

    def reversed(self, scale: Scale) -> "Offer":
        """The contrast with its two groups exchanged."""
        sources = [x._replace(value=_reversed(x.value, scale)) for x in self.sources]
        if self.of_codes and _is_known(self.of_codes):
            return Offer(sources, _reversed(self.of_codes, scale))
        return Offer(sources)


def why_not(found: SharedResults | Stratum) -> str | None:
    """Why there is no corrected prevalence."""
    if found.prevalence.corrected:
        return None
    hidden = any(warning.code == "small_cells" for warning in found.warnings)
    return "it is hidden for a small count" if hidden else "it is not estimable"


def pooled_figures(runs: Runs) -> tuple[list[Pooled], list[Pooled]]:
    """Every figure that two sites have, and the total from each basis alone."""
    offers: dict[Subject, dict[str, Offer]] = defaultdict(dict)
    for site, results in runs.items():
        for subject, offer in _offers(results):
            # A site's reference is its largest group, which need not be another site's.
            opposite = subject.opposite()
            if opposite and opposite in offers:
                offers[opposite][site] = offer.reversed(subject.scale)
            else:
                offers[subject][site] = offer
    figures = [_pooled(subject, own, runs) for subject, own in offers.items() if len(own) > 1]
    total, by_basis = Subject("prevalence"), []
    for basis in BASES if len(offers[total]) > 1 else ():
        alone = {k: Offer(x.sources[:1]) for k, x in offers[total].items()}
        alone = {k: x for k, x in alone.items() if x.sources[0].basis == basis}
        if len(alone) > (basis != "review"):
            by_basis.append(_pooled(total, alone, runs))
    return figures, by_basis


def _offers(results: SharedResults) -> Iterator[tuple[Subject, Offer]]:
    def offer(
        subject: Subject, value: Estimate | None, of_codes: Estimate | None = None
    ) -> Iterator[tuple[Subject, Offer]]:
        if value and _is_known(value):
            yield subject, Offer([Measured(value, results.basis)], of_codes)

    study = results.study
    standard = repr(study.strata.standard_population) if study else ""
    for levels, own in [
        ({}, results.prevalence),
        *((x.levels, x.prevalence) for x in results.strata),
    ]:
        if sources := _sources(own):
            yield Subject("prevalence", _key(levels)), Offer(sources)
        if rates := own.standardised:
            subject = Subject("standardised", _key(levels), definition=standard)
            yield from offer(subject, rates.corrected, rates.coded)
    for gap in results.differences:
        subject = Subject("ratio", _key(gap.levels), _key(gap.reference))
        yield from offer(subject, gap.corrected_ratio, gap.coded_ratio)
    for key, term in site_terms(results):
        if key.comparable:
            yield from offer(Subject.of_term(key), term, term.of_codes)
    for name, accuracy in results.algorithms.items():
        definition = study.algorithms[name].model_dump_json() if study and study.algorithms else ""
        for measure in ACCURACIES:
            subject = Subject("algorithm", name=name, measure=measure, definition=definition)
            yield from offer(subject, getattr(accuracy, measure))


def _sources(found: Prevalence) -> list[Measured]:
    """The answers and the records apart, where a site shares them so. The better comes first."""
    apart = (found.from_answers, found.from_records) if found.from_answers else (found.corrected,)
    return [Measured(each, each.basis) for each in apart if each and _is_known(each)]


def _is_known(value: Estimate) -> bool:
    return None not in (value.estimate, value.lower, value.upper)


def _key(levels: Mapping[str, str]) -> Levels:
    return tuple(sorted(levels.items()))


def _reversed(contrast: Estimate, scale: Scale) -> Estimate:
    ends = contrast.ends[[0, 2, 1]]
    return Estimate.of(-ends if scale == "difference" else 1 / ends.clip(1e-6))


def _pooled(subject: Subject, offers: Mapping[str, Offer], runs: Runs) -> Pooled:
    found = pool({site: offer.sources for site, offer in offers.items()}, subject.scale)
    sources = [each for offer in offers.values() for each in offer.sources]
    bases = [basis for basis in BASES if any(each.basis == basis for each in sources)]
    codes: dict[str, Sequence[Measured]] = {
        site: [Measured(offer.of_codes, "review")]
        for site, offer in offers.items()
        if offer.of_codes and _is_known(offer.of_codes)
    }
    described: dict[str, Any] = {
        "levels": dict(subject.levels),
        "reference": dict(subject.reference),
        "scale": subject.scale,
        "basis": bases[0],
        "bases": bases,
        "range_only": bases == ["records"]
        and any(getattr(each.value, "range_only", False) for each in sources),
        "sites": [*offers],
        "left_out": {k: _absence(subject, x) for k, x in runs.items() if k not in offers},
        "of_codes": pool(codes, subject.scale).mean if len(codes) == len(offers) else None,
    }
    return Pooled.model_validate(subject._asdict() | vars(found) | dict(found.mean) | described)


def _absence(subject: Subject, results: SharedResults) -> str:
    if subject.kind == "regression" and (reason := why_unlike(subject.term_key, results)):
        return reason
    if subject.kind != "prevalence":
        return why_not(results) or "it has no such figure, or defines it otherwise"
    if not subject.levels:
        return why_not(results) or "its estimate has another basis"
    row = next((x for x in results.strata if _key(x.levels) == subject.levels), None)
    return (row and why_not(row)) or "it has no such stratum"
