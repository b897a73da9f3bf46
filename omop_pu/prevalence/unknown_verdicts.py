"""Lets the case model average over the verdicts of persons whose charts no language model read.

Such a person is a case with the probability

    p_i = sum over the verdicts v of q_iv p_iv

where p_iv is the case model's risk for somebody like them with the verdict v. The chance q_iv of
that verdict comes from logistic regressions on the same terms, among the persons who were sent.
Their coefficients are drawn from Laplace's approximation, which adds the first phase's error.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from omop_pu.estimation.inputs import Floats, Integers
from omop_pu.prevalence.model import Cells
from omop_pu.prevalence.model.posterior import INTERCEPTS
from omop_pu.prevalence.verdicts import Verdict

TERM_SD = 1.0
INTERCEPT_SD = 10.0
"""These priors only steady the regressions, which rest on thousands of verdicts."""
EDGE = 1e-7


@dataclass(frozen=True, eq=False)
class UnknownVerdicts:
    cells: Cells
    verdicts: Integers
    """Each cell's."""
    terms: sparse.csr_array
    """The design without the verdicts' columns."""
    designs: dict[Verdict, sparse.csr_array]
    """For each verdict that was given, the design of the unknown cells if they had it."""

    @cached_property
    def is_unknown(self) -> np.ndarray:
        return self.verdicts == Verdict.UNKNOWN

    def chances(self, count: int, rng: np.random.Generator) -> dict[Verdict, Floats]:
        """Give each verdict's chance in the unknown cells: the estimate, then `count` draws."""
        left = np.ones((self.is_unknown.sum(), count + 1), dtype=np.float32)
        chances = {}
        remaining = list(self.designs)
        while len(remaining) > 1:
            coefficients = self._regression(remaining, count, rng)
            log_odds = self.terms[self.is_unknown].astype(np.float32) @ coefficients
            verdict = remaining.pop(0)
            chances[verdict] = left * expit(log_odds)
            left = left - chances[verdict]
        return chances | {remaining[0]: left}

    def split_cells(self, chances: dict[Verdict, Floats]) -> Cells:
        """Give the cells with each unknown one split among the verdicts, for the sampler."""
        known = np.flatnonzero(~self.is_unknown)
        unknown = np.flatnonzero(self.is_unknown)
        origins = np.concatenate([known, *[unknown] * len(self.designs)])
        parts = np.concatenate([np.ones(len(known)), *(chances[x][:, 0] for x in self.designs)])
        cells = self.cells
        return replace(
            cells,
            design=sparse.vstack([cells.design[known], *self.designs.values()], format="csr"),
            coded=cells.coded[origins],
            persons=cells.persons[origins] * parts,
            shares=cells.shares[origins] * parts,
            answers=cells.answers.take(origins),
        )

    def log_odds(self, coefficients: Floats, chances: dict[Verdict, Floats]) -> Floats:
        """Give the unknown cells' log odds of being a case, in each draw."""
        risks = sum(
            chances[verdict] * expit(design.astype(np.float32) @ coefficients)
            for verdict, design in self.designs.items()
        )
        return np.asarray(logit(np.clip(risks, EDGE, 1 - EDGE)))

    def _regression(
        self, verdicts: Sequence[Verdict], count: int, rng: np.random.Generator
    ) -> Floats:
        """Draw the coefficients for having the first of these verdicts, and not another of them."""
        from sklearn.linear_model import LogisticRegression

        among = np.isin(self.verdicts, verdicts)
        persons = self.cells.persons[among]
        sds = np.full(self.terms.shape[1], TERM_SD)
        sds[:INTERCEPTS] = INTERCEPT_SD
        # Scaled so, every coefficient has the standard normal prior that the penalty stands for.
        terms = self.terms[among].toarray() * sds
        fit = LogisticRegression(solver="newton-cholesky", fit_intercept=False)
        fit.fit(terms, self.verdicts[among] == verdicts[0], persons)
        mode = fit.coef_[0]
        chances = expit(terms @ mode)
        information = terms.T @ (terms * (persons * chances * (1 - chances))[:, None])
        root = np.linalg.cholesky(information + np.eye(len(mode)))
        noise = np.linalg.solve(root.T, rng.standard_normal((len(mode), count + 1)))
        noise[:, 0] = 0
        return (sds[:, None] * (mode[:, None] + noise)).astype(np.float32)
