"""Draws from the model: from the prior where there is no answer, and otherwise by the sampler."""

from dataclasses import dataclass

import numpy as np

from omop_pu.prevalence.model.cells import Cells, Floats
from omop_pu.prevalence.model.levels import LevelPrior, Levels, intercepts_for
from omop_pu.prevalence.model.posterior import COEFFICIENTS, INTERCEPTS, SENSITIVITY, Posterior
from omop_pu.prevalence.model.priors import Normal
from omop_pu.prevalence.model.sampler import sample


@dataclass(frozen=True, eq=False)
class Draws:
    """The first column of each array is the estimate, and the others are draws."""

    coefficients: Floats
    """A row for each column of the design."""
    accuracy: Floats
    """The rows logit Se and logit Sp."""
    converged: bool = True


def fit_model(
    cells: Cells,
    levels: LevelPrior,
    readers: tuple[Normal, Normal],
    count: int,
    rng: np.random.Generator,
) -> Draws:
    """Give `count` draws. With answers, the estimate is the posterior's mode."""
    if not cells.answers.given.any():
        return draws_with_levels(cells, levels.draw(cells.coded_share, count, rng), rng)
    posterior = Posterior(cells, levels, readers)
    chains = sample(posterior.density, posterior.starting_points(), count, rng)
    points = np.column_stack([chains.mode, chains.draws])
    return Draws(points[COEFFICIENTS], points[SENSITIVITY:], chains.converged)


def draws_with_levels(cells: Cells, levels: Levels, rng: np.random.Generator) -> Draws:
    """Draw the coefficients from their priors, and find the intercepts that give these levels."""
    count = len(levels.alpha)
    noise = rng.standard_normal((len(cells.means), count))
    noise[:, 0] = 0
    terms = cells.means[:, None] + cells.sds[:, None] * noise
    design = cells.design[:, INTERCEPTS:].astype(np.float32)
    intercepts = [
        intercepts_for(design[members] @ terms.astype(np.float32), cells.shares[members], level)
        for members, level in ((~cells.coded, levels.alpha), (cells.coded, levels.ppv))
    ]
    return Draws(np.vstack([*intercepts, terms]), np.zeros((2, count)))
