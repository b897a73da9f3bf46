"""Joins the case model's terms into its design, with a row for each cell of like persons."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse

from omop_pu.estimation.inputs import Flags, Floats, Integers
from omop_pu.prevalence.answers import ValidationSample, answer_patterns
from omop_pu.prevalence.model import Cells, Normal
from omop_pu.prevalence.terms import Covariates, Layout, Term, coded_terms, uncoded_terms
from omop_pu.prevalence.unknown_verdicts import UnknownVerdicts
from omop_pu.prevalence.verdicts import Verdict
from omop_pu.results.models import UsedPrior
from omop_pu.study.groups import WEIGHT

# The share of a side that has no person. It keeps the equations whole, and moves no figure.
NOBODY = 1e-9

Side = Literal["uncoded", "coded"]


class Design(NamedTuple):
    cells: Cells
    names: list[str]
    """Of the coefficients after the two intercepts."""
    members: Integers
    """Each person's cell."""
    score_within: Floats | None
    """Each person's score less their cell's, in log odds."""
    priors: list[UsedPrior]
    """One for each term."""
    unknown_verdicts: UnknownVerdicts | None = None


def design_of(covariates: Covariates, samples: Sequence[ValidationSample]) -> Design:
    """Put the persons into cells, and give each cell its terms and its answers."""
    persons = covariates.persons
    patterns, answers = answer_patterns(samples, len(persons))
    layout = Layout(covariates, samples, patterns)
    coded = layout.coded
    sizes = layout.sizes
    weights = layout.totals(persons[WEIGHT].to_numpy()) if WEIGHT in persons else sizes
    shares = weights / weights.sum()
    patterns = patterns[layout.first]

    columns = _Columns(coded)
    columns.add(False, uncoded_terms(layout))
    columns.add(True, coded_terms(layout))
    before_verdicts = columns.design()
    verdict_terms = layout.verdict_terms
    of_verdicts = [columns.add(is_coded, verdict_terms) for is_coded in (False, True)]
    design = columns.design()

    if coded.all() or not coded.any():
        empty_side = sparse.csr_array(np.eye(1, design.shape[1], int(not coded[0])))
        design = sparse.vstack([design, empty_side], format="csr")
        coded = np.r_[coded, not coded[0]]
        sizes = np.r_[sizes, 0]
        shares = np.r_[shares - NOBODY * shares, NOBODY]
        patterns = np.r_[patterns, 0]
    cells = Cells(
        design=design,
        means=np.array([prior.mean for prior in columns.priors]),
        sds=np.array([prior.sd for prior in columns.priors]),
        coded=coded,
        persons=sizes,
        shares=shares,
        answers=answers.take(patterns),
    )
    within = None
    if layout.scores is not None:
        within = layout.scores - layout.means(layout.scores)[layout.members]
    unknown = _unknown_verdicts(layout, cells, before_verdicts, of_verdicts)
    used = list(dict.fromkeys(columns.used))
    return Design(cells, columns.names, layout.members, within, used, unknown)


@dataclass
class _Columns:
    """The design, as its terms are added."""

    coded: Flags
    blocks: list[sparse.csc_array] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    priors: list[Normal] = field(default_factory=list)
    used: list[UsedPrior] = field(default_factory=list)

    def add(self, is_coded: bool, terms: Iterable[Term]) -> Flags:
        """Add terms for one side, and tell which of their columns vary there and so were kept."""
        members = self.coded == is_coded
        side = side_name(is_coded)
        kept = []
        for term in terms if members.any() else ():
            columns = sparse.csc_array(sparse.diags_array(members * 1.0) @ term.columns)
            varies = _varies(columns[members])
            self.names += [f"{side}: {name}" for name in np.array(term.names)[varies]]
            self.blocks.append(columns[:, varies])
            self.priors += [term.prior] * int(varies.sum())
            if varies.any():
                self.used.append(used_prior(term.label, term.prior, side))
            kept += varies.tolist()
        return np.array(kept, dtype=bool)

    def design(self) -> sparse.csr_array:
        intercepts = sparse.csc_array(np.column_stack([~self.coded, self.coded]) * 1.0)
        return sparse.hstack([intercepts, *self.blocks], format="csr")


def _unknown_verdicts(
    layout: Layout, cells: Cells, before_verdicts: sparse.csr_array, kept: Sequence[Flags]
) -> UnknownVerdicts | None:
    """Give the design that the cells without a verdict would have under each one."""
    if layout.verdicts is None or (layout.verdicts != Verdict.UNKNOWN).all():
        return None
    verdicts = layout.verdicts[layout.first]
    is_unknown = verdicts == Verdict.UNKNOWN
    designs = {}
    for verdict in sorted(set(verdicts.tolist()) - {Verdict.UNKNOWN, Verdict.APART}):
        terms = layout.terms_of_verdicts(np.where(is_unknown, verdict, verdicts))
        columns = sparse.hstack([term.columns for term in terms], format="csc")
        sides = [
            sparse.diags_array((layout.coded == is_coded) * 1.0) @ columns[:, own]
            for is_coded, own in zip((False, True), kept, strict=True)
            if len(own)
        ]
        designs[Verdict(verdict)] = sparse.hstack([before_verdicts, *sides], "csr")[is_unknown]
    # A side that has no person adds a cell at the end.
    added = len(cells.coded) - len(verdicts)
    verdicts = np.r_[verdicts, [Verdict.APART] * added].astype(np.int8)
    return UnknownVerdicts(cells, verdicts, cells.design[:, : before_verdicts.shape[1]], designs)


def used_prior(of: str, prior: Normal, among: Side | None = None) -> UsedPrior:
    return UsedPrior(of=of, among=among, mean=prior.mean, sd=prior.sd, source=prior.source)


def side_name(coded: bool) -> Side:
    return "coded" if coded else "uncoded"


def _varies(columns: sparse.csc_array) -> Flags:
    """Tell which columns are more than another intercept."""
    return (columns.max(axis=0) - columns.min(axis=0)).toarray().ravel() > 1e-9
