"""Reads the words in which reviewers, tools and language models say whether a person is a case."""

import re
from typing import Final, Literal

import pandas as pd

from omop_pu.tables.cells import GAPS, YES_NO, answer_words
from omop_pu.tables.table import Table

Answer = Literal["yes", "no", "unavailable", "unsure", ""]
YES: Final = "yes"
NO: Final = "no"
UNAVAILABLE: Final = "unavailable"
UNSURE: Final = "unsure"
ANSWERS = (YES, NO, UNAVAILABLE, UNSURE, "")

_CANNOT = r"(don'?t|do not|can'?t|can ?not|could ?n[o']?t|unable to|not able to)"
_WORDINGS = {
    YES: r"(a |is a )?case|positive",
    NO: r"(non|not|no|not a) ?case|negative",
    UNAVAILABLE: r"((chart|record|note)s? (is |are )?)?(unavail(able)?|not available|not found"
    r"|missing)|(no|missing|unavailable) (chart|record|note)s?( available| found)?",
    UNSURE: r"(i'?m |i am )?(un|not )(sure|certain|clear|known|decided|determined|determinable)"
    r"|maybe|u|\?+|dk|idk|indetermin(ate|able)|inconclusive|equivocal|ambiguous|no idea"
    r"|(insufficient|not enough) (information|info|evidence|data|documentation)"
    rf"|(i )?{_CANNOT} (be )?(know|tell|say|decided?|determined?|assess(ed)?)",
}
# REDCap's codes for missing data. Each leaves a chart unread.
_MISSING_CODES = {"ni", "inv", "unk", "nask", "asku", "nav", "navu", "msk", "np", "qs", "qi", "oth"}

_APOSTROPHES = re.compile("[\u2018\u2019\u02bc\u00b4]")
# A question mark is not among these, since "yes?" is no plain yes.
_MARKS = " *_`'\"\u201c\u201d\u201e\u00ab\u00bb()[]{}"
_FINAL_STOPS = ".!,;\u3002"
# Each of these stands around an answer, which is its one group.
_WRAPPERS = [
    re.compile(pattern)
    for pattern in (
        r"(?:the |my )?(?:final )?(?:answer|verdict|decision|response|result|case|is[ _]?case)"
        r"[*_\"' ]*(?::|=| is\b:?)(.+)",
        r"<\w+>(.+)</\w+>",
        # A bullet or a heading of Markdown.
        r"(?:[-\u2022]|#+) (\D.*)",
        # A choice's code, as in "1, Yes" and "Yes (1)".
        r"\d\d? ?[-,=:.)] ?([a-z]{2}.*)",
        r"([a-z][^(]*)\(\d\d?",
    )
]


def read_answers(table: Table, column: str) -> pd.Series:
    """Each cell as one of `ANSWERS`. A cell that is none keeps its text, without its marks."""
    said = answer_words(table, column)
    return said.astype(object).map({word: answer_of(word) for word in said.cat.categories})


def answer_of(word: str) -> str:
    """Read one cell in lower case, as `read_answers` does. A question mark alone is unsure."""
    if word in GAPS - {"?"}:
        return ""
    bare = _without_marks(word)
    flag = YES_NO.get(re.sub(r"(?<=^[01])([.,]0+)?(e\+?0+)?$", "", bare))
    if flag is not None:
        return YES if flag else NO
    spaced = re.sub(r"(?<=\w)[_\u2010-\u2013-]", " ", bare)
    for answer, wording in _WORDINGS.items():
        if re.fullmatch(wording, spaced):
            return answer
    return "" if bare in GAPS | _MISSING_CODES else bare


def _without_marks(word: str) -> str:
    """Take off quotes, Markdown, a full stop and a heading such as "Answer:"."""
    text = _APOSTROPHES.sub("'", word)
    for wrapper in _WRAPPERS:
        text = _trimmed(text)
        if found := wrapper.fullmatch(text):
            text = found[1]
    return _trimmed(text)


def _trimmed(text: str) -> str:
    return text.lstrip(_MARKS).rstrip(_MARKS + _FINAL_STOPS)
