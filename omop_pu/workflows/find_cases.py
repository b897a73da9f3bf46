"""Lists of persons whose charts are worth a look, with the reasons."""

from pathlib import Path

import numpy as np
import pandas as pd

from omop_pu.core.errors import InputError
from omop_pu.core.files import file_errors, free_path, write_atomically
from omop_pu.estimation.reasons import reasons
from omop_pu.prevalence.finding import CaseList, make_up, ranked, yields
from omop_pu.prevalence.screening import as_signal
from omop_pu.report.share import csv_text
from omop_pu.results.counts import LANGUAGE_MODEL
from omop_pu.review.consensus import OF_CHARTS, Opinions, opinions_of
from omop_pu.review.key import store_key
from omop_pu.review.lists import Listed, store_lists
from omop_pu.review.store import Role, all_readings
from omop_pu.runs.reviewed import open_review
from omop_pu.runs.run import Findings, folder_of
from omop_pu.runs.updating import locked_store
from omop_pu.study.groups import FLAGGED, SIGNAL, with_prefix
from omop_pu.tables.review_sheet import ANSWER, NO, PURPOSE, YES, written_ids

LONGEST = 10_000
FILES = {False: "private/likely_cases.csv", True: "private/doubtful_codes.csv"}


def find_cases(folder: Findings | str | Path, top: int = 100) -> tuple[CaseList, CaseList]:
    """List the uncoded who are most likely to be cases, and the coded who are least.

    The lists are for review, and are no diagnosis. Their answers stay out of the prevalence.

    Parameters
    ----------
    folder : Run, str or pathlib.Path
        A finished run, or its folder.
    top : int, default 100
        The length of each list, at most 10,000.

    Returns
    -------
    tuple of CaseList
        That of the uncoded, and that of the coded. Each has its file's `path`, under private/,
        and gives its persons as a data frame by `to_frame()`.
    """
    if not 1 <= top <= LONGEST:
        raise InputError(f"A list has from 1 to {LONGEST:,} persons.")
    with locked_store(folder := folder_of(folder)) as store:
        review = open_review(store)
        analysis = review.analysis
        persons = review.persons
        id_column = persons.columns[0]
        ids = review.roster.names
        if "score" not in persons:
            raise InputError(
                "The run had too few coded or unlabelled persons to rank any. Widen it."
            )
        modeller, evidence = review.for_modelling()
        whole = modeller.breakdown(evidence)
        lists = {coded: ranked(whole, coded, top) for coded in FILES}
        every = np.concatenate(list(lists.values()))
        fitted = review.matrix(), whole.model.coded, store.features["name"].tolist()
        why = pd.Series(reasons(*fitted, every, analysis.fitted.seed), every)
        signals = with_prefix(persons, SIGNAL)
        if evidence.screening:
            signals = signals.assign(**{LANGUAGE_MODEL: as_signal(evidence.screening.verdicts)})
        for name, values in signals.iloc[every].items():
            why = why.mask(
                (values >= FLAGGED) & ~persons["coded"].iloc[every], f"Signal: {name}; " + why
            )
        why = why.str.removesuffix("; ")
        opinions = opinions_of(all_readings(review.home), [*OF_CHARTS, Role.LISTED])
        found = []
        entries = {}
        for coded, rows in lists.items():
            for rank, row in enumerate(rows, 1):
                entries[ids[row]] = Listed(coded=coded, rank=rank, reasons=why[row])
            said = [opinions.get(person, Opinions()).verdict for person in ids[rows]]
            table = {
                "rank": np.arange(len(rows)) + 1,
                id_column: written_ids(persons.iloc[rows, 0].astype(str).tolist()),
                "probability": whole.model.probabilities[rows].round(3),
                "reasons": why[rows].tolist(),
                ANSWER: [{True: YES, False: NO, None: ""}[each] for each in said],
                PURPOSE: "For review. This is no diagnosis.",
            }
            found.append(
                CaseList(
                    path=_written(folder / FILES[coded], csv_text(pd.DataFrame(table))),
                    basis=evidence.basis,
                    yields=yields(whole, rows, np.array(said, dtype=float)),
                    make_up=make_up(whole, rows),
                    of_new_cases=bool(analysis.fitted.time_at_risk),
                    persons=pd.DataFrame(table | {id_column: persons[id_column].to_numpy()[rows]}),
                )
            )
        listed = [*dict.fromkeys([*ids[every], *review.key.listed])]
        key = review.key.with_traits(review.roster, ids[every])
        store_key(review.home, key.model_copy(update={"listed": listed}))
        store_lists(review.home, entries)
    return found[0], found[1]


def _written(path: Path, text: str) -> Path:
    """An earlier list may hold somebody's remarks, so it stays."""
    with file_errors(path):
        if not (path.is_file() and path.read_bytes() == text.encode()):
            write_atomically(path := free_path(path), text)
    return path
