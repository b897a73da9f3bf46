"""What a language model's verdicts add up to, and where people differ from them."""

from collections import Counter
from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import NamedTuple

import pandas as pd

from omop_pu.estimation.inputs import Floats
from omop_pu.results.classes import Count, Free, Value
from omop_pu.results.models import LanguageModel
from omop_pu.review.key import SampleKey
from omop_pu.review.model.store import UNQUOTED, ModelVerdict, Said
from omop_pu.review.queue import Queue
from omop_pu.review.roster import Roster

ByPerson = Mapping[str, ModelVerdict]


class ModelStatus(Value):
    """How far a language model's reading has come. It is for the study's lead, and hides nothing.

    Attributes
    ----------
    name : str or None
        The model's, or None while exported profiles wait for their verdicts.
    yes, no, unsure, unread : int
        The charts with each verdict.
    waiting : int
        The charts that are drawn, for it or for people, and that it has not been sent yet.
    remarks : dict of str to int
        The charts that are unread, or whose yes counts as unsure, by the reason.
    cut : int
        The charts that were longer than the budget.
    tokens : int
        In all its requests and replies that gave a verdict, if the server counts them.
    differences : int
        The finished charts on which people say yes and the model no, or the reverse.
    """

    name: Free[str | None]
    yes: Count
    no: Count
    unsure: Count
    unread: Count
    waiting: Count
    remarks: dict[str, Count]
    cut: Count
    tokens: Free[int]
    differences: Count


class Difference(NamedTuple):
    chart: str
    people_say_yes: bool
    verdict: ModelVerdict


def in_the_run(verdicts: ByPerson, roster: Roster) -> dict[str, ModelVerdict]:
    """Give the verdicts of the persons who are still in the population."""
    if not verdicts:
        return {}
    present = pd.Index(list(verdicts)).intersection(roster.names, sort=False)
    return {person: verdicts[person] for person in present}


def signal_of(verdicts: ByPerson, roster: Roster) -> Floats:
    """Give everybody 1 for a yes, 0 for a no, or NaN."""
    said = pd.Series({person: each.said for person, each in verdicts.items()}, dtype=object)
    return said.map({Said.YES: 1.0, Said.NO: 0.0}).reindex(roster.names).to_numpy(dtype=float)


def description_of(key: SampleKey, verdicts: ByPerson) -> LanguageModel | None:
    """Describe the reading for the results, if it has begun."""
    phase = key.first_phase
    if not (phase and phase.reader.model and verdicts):
        return None
    said = Counter(each.said for each in verdicts.values())
    return LanguageModel(
        name=_without_folders(phase.reader.model),
        prompt=phase.reader.prompt,
        budget=phase.reader.budget,
        quotes=phase.reader.quotes,
        by_verdicts=bool(phase.waves),
        charts=len(verdicts),
        unsure=said[Said.UNSURE],
        unread=said[Said.UNREAD],
        unquoted=sum(each.remark == UNQUOTED for each in verdicts.values()),
        cut=sum(each.left_out > 0 for each in verdicts.values()),
    )


def _without_folders(model: str) -> str:
    """Some servers name a model by its file, whose path must not be shared. A publisher stays."""
    path = PureWindowsPath(model)
    is_path = path.anchor or len(path.parts) > 2 or "\\" in model or path.suffix == ".gguf"
    return path.name if is_path else model


def differences_of(queue: Queue, verdicts: ByPerson) -> list[Difference]:
    """List the charts that people have finished, so that seeing one can sway no reading."""
    differences = []
    for chart, person in queue.charts.items():
        answer = queue.said_of(chart).verdict
        if answer is None or chart in queue.due or person not in verdicts:
            continue
        if verdicts[person].said == (Said.NO if answer else Said.YES):
            differences.append(Difference(chart, answer, verdicts[person]))
    return differences


def model_status(queue: Queue, verdicts: ByPerson, drawn: int) -> ModelStatus | None:
    """Sum the reading up. So many persons of the run are `drawn`, for the model or for people."""
    if queue.key.first_phase is None:
        return None
    said = Counter(each.said for each in verdicts.values())
    remarks = Counter(each.remark for each in verdicts.values() if each.remark)
    return ModelStatus(
        name=queue.key.first_phase.reader.model,
        yes=said[Said.YES],
        no=said[Said.NO],
        unsure=said[Said.UNSURE],
        unread=said[Said.UNREAD],
        waiting=drawn - len(verdicts),
        remarks=dict(remarks.most_common()),
        cut=sum(each.left_out > 0 for each in verdicts.values()),
        tokens=sum(each.tokens for each in verdicts.values()),
        differences=len(differences_of(queue, verdicts)),
    )
