"""The case model: cells, priors and answers in; draws and a convergence flag out.

Person i is a case with the probability p_i, where x_i are the terms that `prevalence.terms` lists:

    (1)  logit p_i = a + x_i b                  for a person without the code
    (2)  logit p_i = e + x_i f                  for a coded person

The mean of p_i is alpha among the uncoded, and the positive predictive value (PPV) among the coded.
With c the coded share, and any sampling weights in all three means, the prevalence is

    (3)  P = c PPV + (1 - c) alpha

The records speak through one wide prior on P. It and the prior on the PPV take the place of priors
on the intercepts a and e:

    (4)  logit P ~ Student's t, with the 95% limits that the records give
    (5)  logit PPV, each of b and f, logit Se and logit Sp ~ normal

Alpha must lie between 0 and 1. So given P, the PPV's prior is cut to the values that allow that,
and divided by the share that is left plus 0.005. If the PPV is stated, it is not divided.

Se and Sp are the sensitivity and specificity of one reading of a chart. A person with y readings
of yes and n of no adds this factor to the likelihood (Hui and Walter, 1980):

    (6)  p_i L1 Se^y (1 - Se)^n  +  (1 - p_i) L0 (1 - Sp)^y Sp^n

L1 and L0 are the chances, for a case and for a non-case, of an answer whose accuracy is known: a
test's result, or an adjudication, for which they are 1 and 0. Weights never enter (6).

`priors` holds every prior, `posterior` the equations as code, and `sampler` draws from them.
"""

from omop_pu.prevalence.model.cells import Answers, Cells
from omop_pu.prevalence.model.fit import Draws, draws_with_levels, fit_model
from omop_pu.prevalence.model.levels import LevelPrior
from omop_pu.prevalence.model.priors import PRIORS, Normal, Priors

__all__ = [
    "PRIORS",
    "Answers",
    "Cells",
    "Draws",
    "LevelPrior",
    "Normal",
    "Priors",
    "draws_with_levels",
    "fit_model",
]
