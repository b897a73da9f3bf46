"""What the methods and the supplement say of a study with follow-up."""

from collections.abc import Iterator

from omop_pu.report import formats as f
from omop_pu.report.citations import Citations
from omop_pu.results.models import SharedResults, TimeAtRisk
from omop_pu.study.model import Study
from omop_pu.study.strata import Group


def persons(results: SharedResults, studied: str) -> Iterator[str]:
    """Describe the design. `studied` are the persons, in words."""
    study = results.study
    if not (study and study.follow_up):
        yield (
            f"We followed {studied} from the day after their index date to the end of "
            "their follow-up. Those with a code up to the index date were excluded."
        )
        return
    follow_up = study.follow_up
    yield f"We studied new cases of {study.condition.label} in an OMOP database, among {studied}."
    yield f"The index date was {f.index_rule(study)}, and ages were taken on it."
    if arms := study.population.arms:
        yield (
            f"Each cohort was an arm, and cohort {arms[-1]} was the comparator. A person in two "
            "counted in the one entered first, or in neither if both began on one day."
        )
    is_observed = follow_up.washout_days not in (0, "all")
    yield (
        f"The washout was {f.washout(follow_up)}"
        f"{', all of which had to be observed' if is_observed else ''}. A person was excluded "
        "who had any code of the condition in the washout, or between that and the time at risk."
    )
    yield (
        f"The time at risk ran {f.time_at_risk(study, follow_up)}, and ended earlier at death or "
        "at the end of continuous observation."
    )
    yield (
        f"Persons counted as coded if they had {f.coding_rule(study.condition, 'that time')}, from "
        "the day of the first."
    )


def group_rule(study: Study, group: Group) -> str:
    """Say what put a person in a group."""
    assert study.follow_up is not None
    first, last = group.days_from_index(study.follow_up.washout_days)
    start = "any time up" if first is None else f"days {first:,}"
    window = f"{start} to {last:,}, where day 0 is the index date"
    return f.coding_rule(group.model_copy(update={"lookback_days": 0}), window)


def analysis(results: SharedResults, time: TimeAtRisk, cite: Citations) -> Iterator[str]:
    limits = "exact Poisson limits"
    if results.sample or results.weights:
        limits = "Poisson limits for the effective number of cases"
    yield (
        f"The risk is the cumulative incidence over {f.days(time.risk_days)} at risk, with death "
        f"as a competing event{cite('Aalen and Johansen')}. The rate divides the new cases by the "
        f"person-years up to onset. The coded rate has {limits}{cite('Garwood')}."
    )
    if results.basis == "review":
        yield (
            "A new case had their onset in the time at risk, and an earlier case before it. The "
            "chart review updated a Bayesian logistic model of each person's probability of being "
            f"a new case, with a vague prior, by Hamiltonian Monte Carlo{cite('Neal')}. From it we "
            f"imputed{cite('Rubin, 1987')} each person's status and onset, and left the earlier "
            "cases out. The corrected figures are medians over the imputations, and their 95% "
            "intervals include sampling error."
        )
    elif time.stated and results.incidence and results.incidence.rate.corrected:
        yield (
            "No chart was read. We multiplied the coded cases by the positive predictive value "
            f"over the sensitivity{cite('Fox, MacLehose')}, which we took to be {_stated(time)}. "
            "The intervals allow for a standard deviation of 0.25 in the log odds of each, apart "
            "for each arm."
        )
    else:
        yield "No chart was read, so we report only the coded figures."


def _stated(time: TimeAtRisk) -> str:
    return f.listed(
        f"{f.percent(ppv)} over {f.percent(sensitivity)}" + (f" in arm {arm}" if time.arms else "")
        for arm, (sensitivity, ppv) in time.stated.items()
    )


def regressions(results: SharedResults, cite: Citations) -> Iterator[str]:
    measures = {each.measure for each in results.regressions}
    if "rate" in measures:
        yield "Rate ratios had the person-time at risk as their offset."
    if measures - {"rate"}:
        yield (
            "For risks, persons whose status at the end was known were weighted by the inverse of "
            f"their arm's chance of not being censored{cite('Scheike')}."
        )


def supplement(results: SharedResults, cite: Citations) -> Iterator[str]:
    """Give the account of the imputation."""
    if not (results.time_at_risk and results.basis == "review"):
        return
    yield (
        "Here a case is a new case, so a yes counted only if its onset lay in the time at risk. An "
        "onset that was given as a month or a year was drawn evenly from its days. A case without "
        "any was new as often as the dated cases with the same coded status."
    )
    yield (
        "A second logistic model gave the chance that a person who was no new case was an earlier "
        "one. Its terms were the coded status, the sampling stratum and the groups."
    )
    yield (
        "Each imputation drew every person's status from one draw of both models. An unread coded "
        "case got a delay from onset to first code, drawn from those of the coded charts that left "
        "the onset in the time at risk. An unread uncoded case got a share of their time at risk, "
        "drawn from the uncoded charts and from an even spread with the weight of five charts. The "
        "charts had their design weights, which were resampled by the Bayesian "
        f"bootstrap{cite('Rubin, 1981')}."
    )
    yield (
        "Risks and rates were computed in each imputation. Sampling error was then added, from a "
        "beta distribution for a risk and a gamma distribution for the cases of a rate. The limits "
        "are the 2.5th and 97.5th percentiles."
    )
