"""Has a language model's server read a sample of a run's charts."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from omop_pu.cdm.db.addresses import DatabaseSource
from omop_pu.core.errors import InputError, SystemFailure
from omop_pu.core.progress import Progress, silent
from omop_pu.prevalence.sample import Sample
from omop_pu.review.drawing import with_sent
from omop_pu.review.key import bands_of, store_key
from omop_pu.review.model.address import checked_address
from omop_pu.review.model.chart_text import CHARACTERS_PER_TOKEN, ChartText
from omop_pu.review.model.prompt import Messages, messages_for
from omop_pu.review.model.reading import read_all
from omop_pu.review.model.server import Server
from omop_pu.review.model.store import (
    ModelVerdict,
    Said,
    add_verdicts,
    all_verdicts,
    set_verdicts_aside,
)
from omop_pu.review.model.summary import ModelStatus
from omop_pu.runs.reviewed import Review, open_review
from omop_pu.runs.run import Findings, folder_of
from omop_pu.runs.store import Store
from omop_pu.runs.updating import locked_store
from omop_pu.workflows.model_charts import (
    DEFAULT_BUDGET,
    charts_of,
    checked_model,
    earlier_reader,
    first_for_the_model,
    new_reader,
    published_status,
    refuse_another,
)
from omop_pu.workflows.read_profiles import Source

STAGE = "The model reads the charts"
DEFAULT_SIZE = 5_000
SMALLEST_BUDGET = 200
MOST_REQUESTS = 64
LONGEST_TIMEOUT = 3_600
CHARTS_AT_ONCE = 5_000
"""So many are fetched together, since each fetch first checks that the CDM is the run's."""
PREVIEWED = 100
REPLY_TOKENS = 50


class Asked(NamedTuple):
    """What the user has said of a reading. None stands for what was said before, or the default."""

    model: str | None
    size: int | None
    seed: int
    condition: str | None
    definition: str | None
    budget: int | None
    fresh: bool


class Plan(NamedTuple):
    review: Review
    """With the key that has the draw."""
    sample: Sample
    prompt: str
    budget: int
    due: list[str]
    """The persons whose charts are to be sent, in their order."""
    failed_before: set[str]


class Preview(NamedTuple):
    """What a language model would be sent.

    Attributes
    ----------
    messages : list of dict
        Those of the first chart, which are person-level data. Empty if no chart is left.
    charts : int
        How many charts would be sent.
    tokens : int
        About how many tokens their requests and replies would take, without any reasoning.
    cut : float
        The share of the charts that are longer than the budget.
    """

    messages: Messages
    charts: int
    tokens: int
    cut: float


def read_with_model(
    folder: Findings | str | Path,
    url: str,
    model: str,
    size: int | None = None,
    db: DatabaseSource | None = None,
    *,
    seed: int = 0,
    condition: str | None = None,
    definition: str | None = None,
    budget: int | None = None,
    requests: int = 4,
    timeout: float = 300,
    may_receive_patient_data: bool = False,
    fresh: bool = False,
    cdm_schema: str | None = None,
    vocab_schema: str | None = None,
    progress: Progress = silent,
    count_tokens: Callable[[int], None] | None = None,
) -> ModelStatus:
    """Have a language model read a stratified sample of charts, among which people's are drawn.

    Each verdict is stored at once, and the same call resumes. The verdicts move the estimate only
    as far as people's charts bear them out. A key is read from ``OMOP_PU_MODEL_KEY``.

    Parameters
    ----------
    folder : Run, str or pathlib.Path
        A finished run, or its folder.
    url : str
        A server with OpenAI's chat protocol, such as ``"http://127.0.0.1:8080/v1"``.
    model : str
        The name by which the server knows the model.
    size : int, optional
        How many charts it reads in all. By default those drawn for it before, or else 5,000.
    db : str, pathlib.Path, sqlalchemy.Engine, sqlalchemy.Connection or mapping, optional
        The run's CDM. By default its own, if that is a file or folder which is still there.
    seed : int, default 0
        The same seed draws the same persons.
    condition, definition : str, optional
        What the model looks for, and the case definition. By default, the study's.
    budget : int, optional
        The most tokens of one chart that are sent. By default 6,000.
    requests : int, default 4
        How many run at once.
    timeout : float, default 300
        The seconds for which a reply is awaited.
    may_receive_patient_data : bool, default False
        Your word that a server on another machine may be sent patients' records.
    fresh : bool, default False
        Set the stored verdicts aside, to try another model or question on the same charts.
    cdm_schema, vocab_schema : str, optional
        The schemas of the clinical tables and the vocabulary. By default the run's.
    progress : callable, optional
        Called with a stage, its steps done and its steps in all.
    count_tokens : callable, optional
        Called with the tokens that each chart took.

    Returns
    -------
    ModelStatus
        The numbers of each verdict, and the tokens.

    Raises
    ------
    SystemFailure
        If the server cannot be reached, or fails on chart after chart.
    """
    address = checked_address(url, may_receive_patient_data)
    if not (1 <= requests <= MOST_REQUESTS and 0 < timeout <= LONGEST_TIMEOUT):
        raise InputError(
            f"Give from 1 to {MOST_REQUESTS} requests at once, and a timeout of up to "
            f"{LONGEST_TIMEOUT:,} seconds."
        )
    model = checked_model(model)
    asked = Asked(model, size, seed, condition, definition, budget, fresh)
    source = Source(db, cdm_schema, vocab_schema)
    with closing(Server(address, model, timeout)) as server:
        with locked_store(folder := folder_of(folder)) as store:
            plan = _plan(open_review(store), asked)
            home = plan.review.home
            if fresh:
                set_verdicts_aside(home)
            store_key(home, plan.review.key, bands_of(plan.sample, plan.review.roster))
        done = []

        def told(verdict: ModelVerdict) -> None:
            done.append(verdict)
            if count_tokens:
                count_tokens(verdict.tokens)
            progress(STAGE, len(done), len(plan.due))

        if plan.due:
            progress(STAGE, 0, len(plan.due))
        charts = _charts_in_order(store, plan, source)
        read_all(home, server, plan.prompt, charts, plan.failed_before, requests, told)
    if done and all(each.said == Said.UNREAD for each in all_verdicts(home).values()):
        raise SystemFailure(f"No chart got a verdict: {done[-1].remark}. Look at the server's log.")
    with locked_store(folder) as store:
        return published_status(store)


def preview_model_reading(
    folder: Findings | str | Path,
    size: int | None = None,
    db: DatabaseSource | None = None,
    *,
    model: str | None = None,
    seed: int = 0,
    condition: str | None = None,
    definition: str | None = None,
    budget: int | None = None,
    fresh: bool = False,
    cdm_schema: str | None = None,
    vocab_schema: str | None = None,
) -> Preview:
    """Show what `read_with_model` would send. Nothing is sent, drawn or stored.

    Parameters
    ----------
    folder : Run, str or pathlib.Path
        A finished run, or its folder.
    size : int, optional
        How many charts the model reads in all.
    db : str, pathlib.Path, sqlalchemy.Engine, sqlalchemy.Connection or mapping, optional
        The run's CDM. By default its own, if that is a file or folder which is still there.
    model : str, optional
        The model's name. By default the one that has read so far.
    seed : int, default 0
        The same seed draws the same persons.
    condition, definition : str, optional
        What the model looks for, and the case definition. By default, the study's.
    budget : int, optional
        The most tokens of one chart that are sent. By default 6,000.
    fresh : bool, default False
        Show a reading that starts again.
    cdm_schema, vocab_schema : str, optional
        The schemas of the clinical tables and the vocabulary. By default the run's.

    Returns
    -------
    Preview
        One chart's messages, and the tokens that are expected from the first 100.
    """
    name = checked_model(model) if model else None
    asked = Asked(name, size, seed, condition, definition, budget, fresh)
    with locked_store(folder_of(folder)) as store:
        plan = _plan(open_review(store), asked)
    if not plan.due:
        return Preview([], 0, 0, 0)
    source = Source(db, cdm_schema, vocab_schema)
    first = charts_of(store, plan.review, plan.due[:PREVIEWED], source, plan.budget)
    charts = [chart.shown for chart in first]
    messages = [messages_for(plan.prompt, chart.text) for chart in charts]
    characters = sum(len(each["content"]) for own in messages for each in own)
    tokens = characters / CHARACTERS_PER_TOKEN / len(charts) + REPLY_TOKENS
    cut = sum(chart.left_out > 0 for chart in charts) / len(charts)
    return Preview(messages[0], len(plan.due), round(tokens * len(plan.due)), cut)


def _plan(review: Review, asked: Asked) -> Plan:
    """Draw the charts, and tell which are left to send. Nothing is stored."""
    if asked.budget is not None and asked.budget < SMALLEST_BUDGET:
        raise InputError(f"Give a budget of at least {SMALLEST_BUDGET} tokens for a chart.")
    earlier = None if asked.fresh else earlier_reader(review)
    reader = earlier
    if reader is None or asked.condition or asked.definition:
        reader = new_reader(review, asked.condition, asked.definition)
    if not reader.prompt:
        raise InputError(
            "A table does not say what the model should look for. Give --condition, and the case "
            "definition as --definition."
        )
    budget = asked.budget or (earlier and earlier.budget) or DEFAULT_BUDGET
    model = asked.model or (earlier and earlier.model)
    reader = reader.model_copy(update={"model": model, "budget": budget, "quotes": True})
    refuse_another(reader, review, asked.fresh)

    key = review.key
    size = asked.size
    if size is None:
        size = review.verdicts.for_model or max(DEFAULT_SIZE, len(review.charts))
    elif _is_unused_draw(review):
        key = key.model_copy(update={"first_phase": None})
    key, sample = with_sent(
        review.home, key, reader, size, asked.seed, review.analysis, review.roster
    )
    review = replace(review, key=key)
    assert key.first_phase is not None
    verdicts = {} if asked.fresh else review.verdicts.of_model
    # Once charts are drawn by the verdicts, being unread is one of them.
    failed = {x for x, y in verdicts.items() if y.said == Said.UNREAD and not key.first_phase.waves}
    due = [x for x in first_for_the_model(review, size) if x not in verdicts or x in failed]
    return Plan(review, sample, reader.prompt, budget, due, failed)


def _charts_in_order(store: Store, plan: Plan, source: Source) -> Iterator[tuple[str, ChartText]]:
    """Give the due charts in their random order. The CDM is closed while they are read."""
    for start in range(0, len(plan.due), CHARTS_AT_ONCE):
        persons = plan.due[start : start + CHARTS_AT_ONCE]
        charts = charts_of(store, plan.review, persons, source, plan.budget)
        texts = {chart.profile.person: chart.shown for chart in charts}
        absent = [person for person in persons if person not in texts]
        remark = "the person is no longer in the CDM"
        add_verdicts(
            plan.review.home, [ModelVerdict(x, Said.UNREAD, remark=remark) for x in absent]
        )
        yield from ((person, texts[person]) for person in persons if person in texts)


def _is_unused_draw(review: Review) -> bool:
    """Tell whether charts were drawn for a server that was never reached, and for nobody else."""
    phase = review.key.first_phase
    is_for_a_server = bool(phase and phase.reader.model)
    return is_for_a_server and not (review.verdicts.of_model or review.key.waves)
