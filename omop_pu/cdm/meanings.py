"""Reads what a record's words mean: a status, an answer or a bound.

Sites give these local concepts or none, so they are known by their names and their source text.
"""

import re
from collections.abc import Mapping
from enum import Enum
from functools import lru_cache

import numpy as np
import pandas as pd

OPERATORS = {4171756: "<", 4171754: "<=", 4172703: "=", 4171755: ">=", 4172704: ">"}
# For a CDM that has no vocabulary.
STANDARD_NAMES = OPERATORS | {
    4188539: "Yes",
    4188540: "No",
    9189: "Negative",
    9191: "Positive",
    4219847: "Disease suspected",
    903096: "Skip",
    903079: "Prefer not to answer",
}
# The standard concepts, and those of All of Us. Any other concept is known by its name.
SEXES = {8507: "male", 8532: "female", 45880669: "male", 45878463: "female"}
_SEX_NAMES = {"male": "male", "man": "male", "female": "female", "woman": "female"}
_AROUND_THE_SEX = re.compile(r"^.*:|\(.*\)|\b(sex|gender)\b")
# What loaders write for an empty cell.
_BLANKS = {"na", "nan", "null", "None", "-", "."}

_SPELLINGS = {
    "<=": r"<\s*=|=<|≤|less than or equal( to)?|at most|up to|le\b",
    ">=": r">\s*=|=>|≥|(greater|more) than or equal( to)?|at least|ge\b",
    "<": r"<|&lt;|less than|below|under|lt\b",
    ">": r">|&gt;|(greater|more) than|above|over|gt\b",
    "=": r"=|",
}
_NUMBER = r"-?(?:[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?|\d*[.,]?\d+)"


class Doubt(Enum):
    """Why a record of the condition does not say that this person has it."""

    RULED_OUT = "Ruled out"
    SUSPECTED = "Only suspected"
    RELATIVE = "A relative's"
    DENIED = "Answered with no"
    UNANSWERED = "Not answered"


class Answer(Enum):
    YES = "yes"
    DETECTED = "detected"
    NO = "no"
    UNDETECTED = "undetected"
    NONE = "none"


# These mean the same anywhere, even in a diagnosis's name.
_PHRASES = {
    Doubt.RULED_OUT: r"(?<!not )(?<!not be )ruled out|refuted|entered in error|no history of"
    r"|no evidence of|(disorder|disease|diagnosis|condition) excluded|finding absent|ausschluss"
    r"|ausgeschlossen|^[a-z]\d\d( \d+)? a$",
    Doubt.SUSPECTED: r"rule ?out|ruled out|^r o|suspected|suspicion|provisional"
    r"|differential diagnosis|verdacht\w*|^[a-z]\d\d( \d+)? v$",
    Doubt.RELATIVE: r"fam(ily)? ?(medical )?(history|hx)|fhx|^fh|family member|familienanamnese",
}
# These mean so only where they qualify a diagnosis.
_QUALIFIERS = {
    Doubt.RULED_OUT: r"excluded|exclusion|negated|disproved|disproven|erroneous|rejected|deleted"
    r"|cancell?ed|retracted|ruledout|^(known |definitely )?(absent|negative|denied|not present)$",
    Doubt.SUSPECTED: r"r o|^ro$|suspect|suspicious|differential|ddx|possible|possibly|probable"
    r"|probably|likely|unlikely|query|questionable|unconfirmed|not confirmed|unverified|tentative"
    r"|preliminary|presumed|presumptive|working|uncertain|under investigation|at risk",
    Doubt.RELATIVE: r"family|relatives?|(grand)?(mother|father|parent)|maternal|paternal|sister"
    r"|brother|sibling|son|daughter|aunt|uncle|cousin|spouse",
}
_ANSWERS = {
    Answer.NONE: r".*\b(skip(ped)?|declined?|declines|refused?|refusal|unanswered|no answer"
    r"|no (result|response|information|data|value|sample|specimen|matching concept)"
    r"|(prefer|choose|wish|want|rather)s? not|not (wish|want)|(don t|dont|do not|does not) know"
    r"|not (answered|asked|applicable|available|done|performed|tested|reported|recorded|stated"
    r"|known|sure|assessed|collected|obtained|given|provided)|unable|indeterminate|inconclusive"
    r"|equivocal|invalid|pending|cancell?ed|insufficient|unsatisfactory|qns|tnp|ha?emoly[sz]ed)\b.*"
    r"|(\w+ )?(unknown|missing)|unk|asked but unknown|unsure|undetermined|unavailable|error|n a|dk",
    Answer.UNDETECTED: r".*\b((not|none|non) ?detect(ed|able)|undetect(ed|able)"
    r"|below (the )?(lower )?(limit|level|detection|lod|loq|lloq))\b.*|nd|tnd",
    Answer.NO: r"no|n|false|none|never|neg|nein|non|(negative|absent|denied|denies)( .*)?"
    r"|no (i|never|history|evidence|not|symptoms?|growth)\b.*"
    r"|(known|screen|test|result) (absent|negative)|not present|non ?reactive|not reactive",
    Answer.DETECTED: r"detected|detectable|present",
    Answer.YES: r"yes|y|true|positive|pos|reactive",
}


def _finder(*parts: str) -> re.Pattern[str]:
    return re.compile(rf"\b({'|'.join(parts)})\b")


_IN_A_NAME = {doubt: _finder(words) for doubt, words in _PHRASES.items()}
_IN_A_QUALIFIER = {doubt: _finder(_PHRASES[doubt], _QUALIFIERS[doubt]) for doubt in _PHRASES}


def plain_words(text: str) -> str:
    """In lower case, with single spaces for all punctuation."""
    if (text := text.strip()) in _BLANKS or text.lower() in _BLANKS:
        return ""
    return " ".join(re.findall(r"[^\W_]+", text.removesuffix("(qualifier value)").lower()))


def doubts_in(text: str, *, is_qualifier: bool = False) -> set[Doubt]:
    words, finders = plain_words(text), _IN_A_QUALIFIER if is_qualifier else _IN_A_NAME
    return {doubt for doubt, finder in finders.items() if finder.search(words)}


@lru_cache(maxsize=10_000)
def answer_in(text: str) -> Answer | None:
    words = plain_words(text)
    return next((each for each, rule in _ANSWERS.items() if re.fullmatch(rule, words)), None)


def bound_in(text: str) -> tuple[str, float | None]:
    """The operator and the number with which a text begins: "=" and None where it has neither."""
    text = text.strip().lower()
    for operator, spelling in _SPELLINGS.items():
        # A range or a ratio, such as 10-20 or 1:80, is no one number.
        rule = rf"(?:{spelling})\s*(?:(?P<number>{_NUMBER})(?![\d.,]|\s*[-:/e+]\s*[-+]?\d)|$)"
        if found := re.match(rule, text):
            return operator, _as_number(found["number"]) if found["number"] else None
    return "=", None


def _as_number(text: str) -> float:
    has_thousands = re.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?", text)
    return float(text.replace(",", "" if has_thousands else "."))


def sexes(concept_ids: np.ndarray, names: Mapping[int, str | None]) -> pd.Series:
    by_name = {
        id_: _SEX_NAMES.get(_AROUND_THE_SEX.sub("", (name or "").lower()).strip())
        for id_, name in names.items()
    }
    known = {id_: sex for id_, sex in by_name.items() if sex} | SEXES
    return pd.Series(concept_ids).map(known).fillna("other or unknown")
