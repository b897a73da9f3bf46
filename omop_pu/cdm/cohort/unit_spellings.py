"""Gives every spelling of a unit the same symbol."""

import re
import unicodedata

# Where one word begins another, the longer comes first.
_WORDS = {
    r"per ?cent(?:age)?(?!ile)|pct": "%",
    r"(?:square|sq\.?) ?(?:met(?:er|re)s?|m)|met(?:er|re)s? squared": "m2",
    r"per(?!cent)": "/",
    r"lit(?:er|re)s?": "l",
    r"gram(?:me)?s?|gm\b": "g",
    r"mole?s?": "mol",
    r"minutes?|mins\b|\bmn\b": "min",
    r"met(?:er|re)s?": "m",
    r"(?:of )?mercury(?: column)?": "hg",
    r"milli": "m",
    r"micro|\N{GREEK SMALL LETTER MU}|\bmc(?=g)": "u",
    r"nano": "n",
    r"deci": "d",
    r"kilo": "k",
}
_LAYOUT = re.compile(r"[\s{}\[\]()_^]|\*\*|(?<=m)\*(?=2)|\.(?!\d)")
# These say what was measured, or by which standard, and leave the scale as it is. Other words
# may change it, as FEU and DDU do for D-dimer.
_ANNOTATION = re.compile(
    r"(?<=[a-z2%])"
    r"(?:of|total|tot|t?hg?b|ha?emoglobin|a1c|ngsp|dcct|ifcc|creatinine|creat|crea|cre|crt|cr"
    r"|albumin|alb|glucose|calculated|calc|bsa|bodysurfacearea)+"
    r"(?=/|$)"
)
# Units of the same size.
_SAME = {
    r"ml/min[/x*]?(1[.,]?73.*|bsa)": "ml/min/1.73m2",
    r"kg(/m[*/x]?m|[.*]?m-2)": "kg/m2",
    r"ug/mg|g/kg": "mg/g",
    r"g/mol|ug/umol": "mg/mmol",
    r"mg/100ml|mg%": "mg/dl",
    r"torr|mm/hg": "mmhg",
    r"na|n/a|null|none|unknown|nounit|-|0": "",
}


def unit_symbol(unit: str) -> str:
    """The same for "milligrams per decilitre" and "mg/dL", and empty for no unit."""
    symbol = unicodedata.normalize("NFKC", unit).casefold()
    for word, short in _WORDS.items():
        symbol = re.sub(word, short, symbol)
    symbol = _LAYOUT.sub("", symbol)
    symbol = _ANNOTATION.sub("", symbol)
    for spellings, usual in _SAME.items():
        if re.fullmatch(spellings, symbol):
            return usual
    return symbol
