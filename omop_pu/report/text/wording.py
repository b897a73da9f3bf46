"""The words and number formats that the report and the terminal share."""

from collections.abc import Callable, Iterable
from datetime import date, timedelta

from omop_pu.report.text import basis
from omop_pu.results.models import (
    Estimate,
    LabelRemoval,
    MethodResult,
    Prevalence,
    Range,
    SharedResults,
    Slope,
)
from omop_pu.results.review import Bounds
from omop_pu.study.model import Study
from omop_pu.study.standards import Standard, standard_of

Style = Callable[[float | None], str]

HIDDEN = "hidden"
NOT_ESTIMABLE = "not estimable"
NEAR_ONE = 0.1

VERDICTS = {
    "supported": ("Supported", "No check failed. The assumptions that no data can test remain."),
    "caution": ("Use with caution", "A check failed or could not be run."),
    "not_estimable": ("Not estimable", "These data cannot show how many cases are uncoded."),
}

CHECKS = {
    "too_few_coded": "Enough persons are coded",
    "too_few_unlabelled": "Enough persons are unlabelled",
    "no_signal": "The records tell coded persons apart better than chance",
    "duplicate_persons": "No person is there twice",
    "thin_records": "Nearly everybody has enough record to be recognised",
    "related_code": "The definition leaves out no code that behaves like its own",
    "uneven_coding": "No large group goes without the code",
    "weak_signal": "The classifier has enough to go on",
    "label_leak": "No feature gives the code away",
    "selective_coding": "No sign that some cases are coded more often than others",
    "rule_out_codes": "No sign of rule-out codes",
    "methods_disagree": "The ROC mixture and PULSCAR agree with the leading method",
    "headline_failed": "The leading method gave an estimate",
    "codes_copied_forward": "No sign that codes are copied forward",
    "unread_charts": "Nearly every drawn chart has an answer",
    "unresolved_disagreements": "Every disagreement between reviewers is settled",
    "untested_group": "Every kind of person is sometimes tested",
    "instrument_doubtful": "The results fit the test's stated accuracy",
    "wide_interval": "There are enough answers for a useful interval",
    "slope_not_one": "Removed labels are found again, one for one",
}


def count(value: int | None) -> str:
    return HIDDEN if value is None else f"{value:,}"


def percent(value: float | None) -> str:
    if value is None:
        return HIDDEN
    return f"{100 * value:.2g}%" if 0.000001 < value < 0.001 else f"{value:.2%}"


def number(value: float | None, spec: str = "z.2f") -> str:
    return HIDDEN if value is None else format(value, spec)


def about(value: float | None) -> str:
    """An estimated number of persons, to three digits."""
    return HIDDEN if value is None else f"{float(f'{value:.3g}'):,.0f}"


def whole_percent(value: float | None) -> str:
    """Never rounded to none or to all."""
    if value is not None and 0.99 < value < 1:
        return "over 99%"
    return "under 1%" if value is not None and 0 < value < 0.01 else number(value, ".0%")


def rough_percent(value: float | None) -> str:
    """To two digits, for a range that is too wide to deserve more."""
    return HIDDEN if value is None else f"{float(f'{100 * value:.2g}'):g}%"


def stated_percent(value: float) -> str:
    """A share that the user gave."""
    return f"{100 * value:.4g}%"


def limits(value: Estimate | Range | Bounds | None, style: Style = percent) -> str:
    if value is None or value.lower is None or value.upper is None:
        return HIDDEN
    return f"{style(value.lower)} to {style(value.upper)}"


def interval(value: Estimate | None, style: Style = percent) -> str:
    if value is None or value.estimate is None:
        return HIDDEN
    return f"{style(value.estimate)} (95% interval {limits(value, style)})"


def sensitivity(prevalence: Prevalence) -> Estimate:
    """The coding sensitivity with its interval, which older results lack."""
    ends = prevalence.coding_sensitivity_interval
    return Estimate(estimate=prevalence.coding_sensitivity, **(ends.model_dump() if ends else {}))


def listed(items: Iterable[str]) -> str:
    *others, last = list(items) or [""]
    return f"{', '.join(others)} and {last}" if others else last


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def printable(text: str) -> str:
    """A control character would break an SVG file or steer a terminal."""
    return "".join(each if each.isprintable() else " " for each in text)


def disclosure(results: SharedResults) -> str:
    """What was done to the counts before sharing. Empty if nothing was."""
    sentences = []
    if results.min_cell_count > 1:
        sentences.append(
            f"Counts above 0 and below {results.min_cell_count} are hidden, and so are the numbers "
            "that would give them back."
        )
    if results.round_counts_to > 1:
        sentences.append(
            f"Counts are rounded to multiples of {results.round_counts_to}, so they may not add up."
        )
    return " ".join(sentences)


def slope(value: Slope) -> str:
    return f"{number(value.slope)} ({number(value.slope_lower)} to {number(value.slope_upper)})"


def method_name(results: SharedResults, key: str) -> str:
    return (key in results.methods and results.methods[key].display_name) or key


def method_in_sentence(results: SharedResults, key: str) -> str:
    if key == "repeat_codes":
        return "the repeat-code count"
    return "the " * (key == "roc_mixture") + method_name(results, key)


def corrected_by(results: SharedResults, key: str) -> Estimate | None:
    """The method's one corrected value: what it gives, or would give, as the headline."""
    for leading in (results.prevalence.corrected, results.prevalence.from_records):
        if leading and leading.method == key:
            return leading
    method = results.methods[key]
    if key in basis.ANSWERS:
        return method.corrected
    # Results of the first release hold only the intercept over the slope.
    removal, ppv = method.label_removal, results.prevalence.positive_predictive_value
    found = method.corrected or Estimate(estimate=removal.corrected_prevalence if removal else None)
    scaled = {name: ppv * value for name, value in found if value is not None}
    return Estimate(**scaled) if scaled else None


def removal_outcome(removal: LabelRemoval) -> str:
    if not removal.slope_lower <= 1 <= removal.slope_upper:
        degree = "slightly " * (abs(removal.slope - 1) <= NEAR_ONE)
        return f"finds {degree}too {'few' if removal.slope < 1 else 'many'}"
    return "too noisy to read" if removal.why_not_corrected else "no bias seen"


def method_notes(method: MethodResult) -> list[str]:
    details = method.details
    notes = [
        method.error and f"It gave no estimate. {method.why_not or method.error}",
        details.get("limit") == "scores"
        and "Few unlabelled persons resemble the barely coded, which limited the count.",
        method.at_floor and "It gave the lowest answer that it can, so the truth may be lower.",
        details.get("subsampled")
        and "rows" in details
        and f"It used a sample of {details['rows']:,} persons.",
        "reduction" in details and f"It worked on {details['reduction']}.",
        details.get("weights") == "repeat codes" and "It weighted the coded by their repeat codes.",
    ]
    return [note for note in notes if isinstance(note, str)]


def window(study: Study) -> str:
    """The days in which codes and features are looked for."""
    lookback = study.condition.lookback_days
    if lookback == "all":
        return f"all history up to {study.period.end}"
    start: date = study.period.start - timedelta(days=lookback)
    return f"{start} to {study.period.end}"


def named_standard(results: SharedResults) -> Standard | None:
    return standard_of(results.study.strata.standard_population) if results.study else None


def standard_title(results: SharedResults) -> str:
    named = named_standard(results)
    return named.title if named else "the study's own standard population"


def measure(study: Study, condition: str) -> str:
    start, end = study.period.start, study.period.end
    if start == end:
        return f"point prevalence of {condition} on {start}"
    return f"period prevalence of {condition} from {start} to {end}"


def answer(results: SharedResults) -> str:
    """The finding in one sentence."""
    quantity = "prevalence"
    if study := results.study:
        quantity = measure(study, study.condition.label)
    coded, corrected = results.prevalence.coded, results.prevalence.corrected
    outcome = "estimated" if results.verdict == "not_estimable" else "shared"
    if coded.estimate is None:
        return f"The {quantity} cannot be {outcome}, and the coded count is too small to show."
    if corrected is None:
        return (
            f"The {quantity} cannot be {outcome}; "
            f"{interval(coded)} of {count(results.population.persons)} persons are coded."
        )
    source = basis.source(results)
    if (plausible := results.prevalence.plausible) and plausible.too_wide:
        return (
            f"{capital(source)} cannot give a usable figure for the {quantity}: among "
            f"{count(results.population.persons)} persons it may be anywhere from "
            f"{limits(plausible)}, against {percent(coded.estimate)} from codes alone."
        )
    if corrected.basis != "records":
        return (
            f"Among {count(results.population.persons)} persons, the {quantity} estimated from "
            f"{source} is {interval(corrected)}, against {percent(coded.estimate)} from codes "
            "alone."
        )
    return (
        f"Among {count(results.population.persons)} persons, the model-estimated {quantity} is "
        f"{interval(corrected)}, against {percent(coded.estimate)} from codes alone."
    )
