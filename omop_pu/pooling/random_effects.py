"""Pools one quantity over sites, with random effects and with the biases that the sites share.

Proportions are pooled as log odds, ratios as logarithms and differences as they are. Site k has the
true value θ_k. It gives one or two measurements y_i, each with a standard error s_i and a basis:

    θ_k = μ + u_k                u_k ~ N(0, τ²)
    y_i = θ_k + b_i + e_i

    Charts:            b_i = 0                                         Var(e_i) = s_i²
    Records or tests:  Cov(b_i, b_j) = min(s_i, s_j)² within a basis   Var(e_i) = s_i² / 2

With B = Cov(b), V = B + Cov(e), and X the matrix that says which site gave each measurement,
generalised least squares gives each site's effect and then the mean:

    C = (X' V⁻¹ X)⁻¹             θ̂ = C X' V⁻¹ y
    P = (C + τ² I)⁻¹             w = P 1 / (1' P 1)
    μ̂ = w' θ̂                     Var(μ̂) = 1 / (1' P 1)
    Q = (θ̂ - μ̂)' P (θ̂ - μ̂)

τ² is the value at which Q = K - 1 for K sites (Paule and Mandel, J Res Natl Bur Stand
1982;87:377-385). With a = w' C X' V⁻¹, the bias of the mean has the variance β = a B a', and

    limits = μ̂ ± √(z² β + t² (Var(μ̂) - β))

Student's t has K - 1 degrees of freedom, as in Hartung and Knapp (Stat Med 2001;20:3875-3889). The
bias takes the normal quantile z, since its size is assumed and not estimated from the sites. Each
limit takes the first β from the errors on its own side, so a skewed range stays skewed. The
prediction interval adds τ² to Var(μ̂), and has K - 2 degrees of freedom.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from scipy.optimize import brentq
from scipy.special import expit, logit

from omop_pu.results.comparison import Scale
from omop_pu.results.estimate import Estimate, Z, critical_value
from omop_pu.results.models import Basis

Floats = NDArray[np.float64]

OWN_VARIANCE = 0.5
"""The variance of a site's own error where there is a shared bias, over that of the bias."""
TINY = 1e-6
"""Stands in for 0 where that has no logarithm or inverse."""
LEAST_RELATIVE_ERROR = 1e-3
"""An interval of no width would make the covariance singular."""
LARGEST_LOG_RATIO = 50


class Measurement(NamedTuple):
    """A site's estimate from one source. Only charts have no shared bias."""

    value: Estimate
    basis: Basis


@dataclass(frozen=True)
class Pool:
    mean: Estimate
    prediction: Estimate | None
    tau_squared: float
    i_squared: float
    heterogeneity_p_value: float


class _WeightedMean(NamedTuple):
    weights: Floats
    value: float
    variance: float
    cochrans_q: float


def pool(sites: Mapping[str, Sequence[Measurement]], scale: Scale = "share") -> Pool:
    """Give the random-effects mean of the sites' measurements."""
    site_count = len(sites)
    measurements = [each for own in sites.values() for each in own]
    site_numbers = [number for number, own in enumerate(sites.values()) for _ in own]
    design = np.eye(site_count)[site_numbers]
    bases = np.array([each.basis for each in measurements])

    transformed = np.array([_transformed(each.value, scale) for each in measurements])
    # Centred and in units of a typical error, so that the algebra is as exact on every scale.
    centre = np.median(transformed[:, 0])
    unit = max(float(np.median(transformed[:, 1:])), TINY)
    values = (transformed[:, 0] - centre) / unit
    errors_below = np.maximum(transformed[:, 1] / unit, LEAST_RELATIVE_ERROR)
    errors_above = np.maximum(transformed[:, 2] / unit, LEAST_RELATIVE_ERROR)
    errors = (errors_below + errors_above) / 2

    # A site with two sources informs the bias, and so corrects the effects of all.
    weighted_design = np.linalg.solve(_covariance(errors, bases, OWN_VARIANCE), design).T
    site_covariance = np.linalg.inv(weighted_design @ design).astype(np.float64)
    to_sites = site_covariance @ weighted_design
    effects = to_sites @ values

    # A site's own error of records cannot be told from a true difference, so it counts toward τ².
    # Otherwise a few sites with charts would pass for the whole network.
    without_own_errors = to_sites @ _covariance(errors, bases, TINY) @ to_sites.T
    tau_squared = _paule_mandel(effects, without_own_errors)
    mean = _weighted_mean(effects, site_covariance, tau_squared)

    measurement_weights = mean.weights @ to_sites
    bias_variance = _bias_variance(measurement_weights, errors, bases)
    bias_variance_below = _bias_variance(measurement_weights, errors_below, bases)
    bias_variance_above = _bias_variance(measurement_weights, errors_above, bases)
    sampling_variance = max(mean.variance - bias_variance, 0)

    def interval(variance: float, degrees_of_freedom: float) -> Estimate:
        t = critical_value(degrees_of_freedom)
        lower = mean.value - np.sqrt(Z**2 * bias_variance_below + t**2 * variance)
        upper = mean.value + np.sqrt(Z**2 * bias_variance_above + t**2 * variance)
        return _transformed_back(centre + unit * np.array([mean.value, lower, upper]), scale)

    prediction = None
    if site_count > 2:
        prediction = interval(sampling_variance + tau_squared, site_count - 2)
    cochrans_q = _weighted_mean(effects, site_covariance, 0).cochrans_q
    i_squared, p_value = _heterogeneity(cochrans_q, site_count - 1)
    return Pool(
        mean=interval(sampling_variance, site_count - 1 if site_count > 1 else np.inf),
        prediction=prediction,
        tau_squared=tau_squared * unit**2,
        i_squared=i_squared,
        heterogeneity_p_value=p_value,
    )


def _bias_covariance(errors: Floats, bases: NDArray[np.str_]) -> Floats:
    """Give B. The covariance of two biases of one basis is the smaller of their variances."""
    share_a_bias = (bases == bases[:, None]) & (bases != "review")
    return np.where(share_a_bias, np.minimum.outer(errors, errors) ** 2, 0)


def _covariance(errors: Floats, bases: NDArray[np.str_], own_variance: float) -> Floats:
    """Give V, the covariance of the measurements around their sites' true values."""
    own_variances = errors**2 * np.where(bases == "review", 1, own_variance)
    return _bias_covariance(errors, bases) + np.diag(own_variances)


def _bias_variance(weights: Floats, errors: Floats, bases: NDArray[np.str_]) -> float:
    """Give β, the variance of the bias in a weighted sum of the measurements."""
    return max(float(weights @ _bias_covariance(errors, bases) @ weights), 0)


def _weighted_mean(effects: Floats, covariance: Floats, tau_squared: float) -> _WeightedMean:
    precision = np.linalg.inv(covariance + tau_squared * np.eye(len(effects)))
    weights = precision.sum(axis=0) / precision.sum()
    mean = float(weights @ effects)
    residuals = effects - mean
    cochrans_q = float(residuals @ precision @ residuals)
    return _WeightedMean(weights, mean, 1 / precision.sum(), cochrans_q)


def _paule_mandel(effects: Floats, covariance: Floats) -> float:
    """Find the variance between sites at which Q equals its expectation."""
    expected_q = len(effects) - 1

    def excess(tau_squared: float) -> float:
        return _weighted_mean(effects, covariance, tau_squared).cochrans_q - expected_q

    if expected_q == 0 or excess(0) <= 0:
        return 0.0
    return float(brentq(excess, 0, 2 * effects.var(ddof=1)))


def _heterogeneity(cochrans_q: float, degrees_of_freedom: int) -> tuple[float, float]:
    """Give I², and the p-value of Cochran's test."""
    if degrees_of_freedom == 0:
        return 0.0, 1.0
    i_squared = 1 - degrees_of_freedom / max(cochrans_q, degrees_of_freedom)
    return i_squared, float(stats.chi2.sf(cochrans_q, degrees_of_freedom))


def _transformed(value: Estimate, scale: Scale) -> tuple[float, float, float]:
    """Give the estimate on the scale of pooling, and its standard errors below and above."""
    ends = value.ends
    if scale == "share":
        if min(ends[1], 1 - ends[2]) <= TINY:
            return _with_continuity_correction(value)
        ends = logit(ends)
    elif scale == "ratio":
        ends = np.log(np.maximum(ends, TINY))
    estimate, lower, upper = ends
    return estimate, (estimate - lower) / Z, (upper - estimate) / Z


def _with_continuity_correction(proportion: Estimate) -> tuple[float, float, float]:
    """Transform a proportion whose limit of 0 or 1 has no log odds.

    Wilson's formula turns the other limit into a sample size. Half a person is then added to the
    cases and to the non-cases.
    """
    estimate, lower, upper = proportion.ends
    limit = np.clip(upper if lower <= TINY else lower, TINY, 1 - TINY)
    sample_size = Z**2 * limit * (1 - limit) / max(abs(limit - estimate), TINY) ** 2
    cases = sample_size * estimate + 0.5
    non_cases = sample_size * (1 - estimate) + 0.5
    standard_error = np.sqrt(1 / cases + 1 / non_cases)
    return np.log(cases / non_cases), standard_error, standard_error


def _transformed_back(ends: Floats, scale: Scale) -> Estimate:
    if scale == "share":
        return Estimate.of(expit(ends))
    if scale == "ratio":
        return Estimate.of(np.exp(np.clip(ends, -LARGEST_LOG_RATIO, LARGEST_LOG_RATIO)))
    return Estimate.of(ends)
