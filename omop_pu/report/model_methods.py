"""What the methods and the supplement say of a language model's reading."""

from collections.abc import Iterator

from omop_pu.report import formats as f
from omop_pu.report.citations import Citations
from omop_pu.results.counts import LANGUAGE_MODEL
from omop_pu.results.models import LanguageModel, SharedResults


def is_used(results: SharedResults) -> bool:
    """Tell whether the model's verdicts are part of the main estimate."""
    return bool(results.review and results.review.two_phases and results.basis == "review")


def reading(results: SharedResults, cite: Citations) -> Iterator[str]:
    model = results.language_model
    if model is None:
        return
    charts = _charts(model.charts, results)
    yield (
        f"The language model {model.name} was given the records of a random sample of {charts}, "
        "stratified by code and score, and asked whether each person was a case."
    )
    if model.budget is None:
        yield "We ran it outside omop-pu, on exported records."
    elif model.cut != 0:
        yield (
            f"We cut {_charts(model.cut, results)} to about {model.budget:,} tokens, and kept "
            "first what bore on the condition."
        )
    if model.quotes:
        yield "A yes counted as unsure unless the chart held the passage that it quoted."
    yield _without_a_verdict(model, results)
    if is_used(results):
        yield from _with_charts(model, results, cite)
    else:
        yield "Too few of its charts were read by people to measure it, so it changed no estimate."


def _without_a_verdict(model: LanguageModel, results: SharedResults) -> str:
    counts = {"with the verdict unsure": model.unsure, "with no verdict": model.unread}
    parts = [f"{_charts(n, results)} {words}" for words, n in counts.items() if n != 0]
    if not parts:
        return "Every chart got a yes or a no."
    return f"There remained {f.listed(parts)}, which we never took as a no."


def _with_charts(model: LanguageModel, results: SharedResults, cite: Citations) -> Iterator[str]:
    strata = "in strata of its verdict too" if model.by_verdicts else "regardless of its verdict"
    yield (
        f"The reviewers' charts were a subsample of these, drawn {strata} (two-phase sampling"
        f"{cite('Neyman')}). Reviewers did not see its verdicts."
    )
    yield "The verdict was a covariate, whose effect the reviewers' answers set."
    accuracy = results.signal_accuracy.get(LANGUAGE_MODEL)
    if accuracy is None:
        return
    measures = {"sensitivity": accuracy.sensitivity, "specificity": accuracy.specificity}
    shown = [
        f"a {name} of {f.interval(found)}"
        for name, found in measures.items()
        if found and found.estimate is not None
    ]
    if shown:
        yield f"Where it said yes or no, it had {f.listed(shown)}."
    else:
        yield "Its accuracy is withheld, since it could reveal a small count."


def _charts(count: int | None, results: SharedResults) -> str:
    if count is None:
        return "a few charts"
    if count == 0:
        return "no chart"
    about = "about " if results.round_counts_to > 1 else ""
    return f"{about}{count:,} chart" if count == 1 else f"{about}{count:,} charts"


def two_phases(results: SharedResults, cite: Citations) -> Iterator[str]:
    """Give the supplement's account of the sampling and the model."""
    if not is_used(results):
        return
    yield (
        f"Charts were sampled in two phases{cite('Neyman')}. The first drew those that the model "
        "read, by sampling stratum. The second drew the reviewers' charts among them. In the "
        "design-based estimate, the strata are those of the first phase split by the verdict (yes, "
        "no, unsure or unread), their shares W(h) are estimated from the first phase, and a "
        "chart's weight is the inverse of the product of its two chances."
    )
    yield (
        "In the case model, the verdict is among the terms x(i), and a yes may mean more in one "
        "stratum than in another. For a person whose chart was not sent, p(i) is averaged over the "
        "verdicts. Their chances come from logistic regressions on the other terms among those who "
        "were sent, and the uncertainty of these is part of every interval."
    )


def prompt(results: SharedResults) -> Iterator[str]:
    """Give the prompt, with a paragraph for each of its lines."""
    if (model := results.language_model) and model.prompt:
        yield prompt_heading(model)
        yield from (line for line in model.prompt.splitlines() if line.strip())


def prompt_heading(model: LanguageModel) -> str:
    if model.budget is None:
        return "Each exported chart came with these instructions for the model:"
    return "Each chart was sent in a request of its own, after these instructions:"
