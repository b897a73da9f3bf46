"""The case model's equations once more, slowly and plainly, with a random-walk Metropolis sampler.

It shares no code with the product. Its parameters are the levels themselves, and it finds the
intercepts by bisection, where the product samples the intercepts and corrects by a Jacobian.
"""

import numpy as np
from scipy import stats
from scipy.special import expit, logit

CHAINS = 200
STEPS = 2500


def risks_with_mean(log_odds, shares, mean):
    low = np.full(len(mean), -40.0)
    high = np.full(len(mean), 40.0)
    for _ in range(30):
        middle = (low + high) / 2
        too_high = np.average(expit(log_odds + middle), axis=0, weights=shares) > mean
        high = np.where(too_high, middle, high)
        low = np.where(too_high, low, middle)
    return expit(log_odds + middle)


def log_posterior(points, cells, levels, readers):
    """The rows of `points` are logit alpha, logit PPV, the coefficients, logit Se and logit Sp."""
    alpha, ppv, sensitivity, specificity = expit(points[[0, 1, -2, -1]])
    coded = cells.shares[cells.coded].sum()
    prevalence = coded * ppv + (1 - coded) * alpha

    centre = (logit(levels.lower) + logit(levels.upper)) / 2
    scale = (logit(levels.upper) - centre) / stats.t.ppf(0.975, 4)
    total = stats.t.logpdf(logit(prevalence), 4, centre, scale)
    total += np.log(alpha * (1 - alpha) / (prevalence * (1 - prevalence)))
    if not levels.ppv_is_known:
        possible = logit(np.clip([(prevalence - 1 + coded) / coded, prevalence / coded], 0, 1))
        lowest, highest = stats.norm.cdf(possible, levels.ppv.mean, levels.ppv.sd)
        total -= np.log(highest - lowest + 0.005)
    means = [levels.ppv.mean, *cells.means, readers[0].mean, readers[1].mean]
    sds = [levels.ppv.sd, *cells.sds, readers[0].sd, readers[1].sd]
    total += stats.norm.logpdf(points[1:].T, means, sds).sum(axis=1)

    log_odds = cells.design.toarray()[:, 2:] @ points[2:-2]
    risks = np.empty_like(log_odds)
    for side, mean in ((~cells.coded, alpha), (cells.coded, ppv)):
        risks[side] = risks_with_mean(log_odds[side], cells.shares[side], mean)
    answers = cells.answers
    yeses = answers.yeses[:, None]
    noes = answers.noes[:, None]
    as_case = answers.if_case[:, None] * sensitivity**yeses * (1 - sensitivity) ** noes
    as_other = answers.if_not[:, None] * (1 - specificity) ** yeses * specificity**noes
    likelihood = risks * as_case + (1 - risks) * as_other
    return total + cells.persons @ np.log(likelihood + 1e-300)


def plain_draws(cells, levels, readers, alpha_to_start):
    """Give draws of the same rows. Each step is a scaled difference of two other chains."""
    rng = np.random.default_rng(0)
    start = [logit(alpha_to_start), 2, *cells.means, readers[0].mean, readers[1].mean]
    points = np.array(start)[:, None] + 0.3 * rng.standard_normal((len(start), CHAINS))
    density = log_posterior(points, cells, levels, readers)
    kept = []
    for step in range(STEPS):
        jumps = points[:, rng.permutation(CHAINS)] - points[:, rng.permutation(CHAINS)]
        proposals = (points + 1.4 / np.sqrt(len(start)) * jumps).clip(-25, 25)
        proposed = log_posterior(proposals, cells, levels, readers)
        accepted = np.log(rng.random(CHAINS)) < proposed - density
        points = np.where(accepted, proposals, points)
        density = np.where(accepted, proposed, density)
        if step > STEPS // 3 and step % 10 == 0:
            kept.append(points)
    return np.hstack(kept)
