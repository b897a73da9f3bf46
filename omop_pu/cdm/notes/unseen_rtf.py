"""Takes struck, deleted and hidden words out of RTF, which striprtf would give as plain text."""

import re

_SWITCH = r"\\(?P<effect>strike|striked|deleted|v)(?P<number>\d*)(?![a-z])"
_HAS_SWITCH = re.compile(_SWITCH)
_PIECE = re.compile(
    rf"{_SWITCH} ?|(?P<text>\\'..|\\u-?\d+ ?|\\[\\{{}}]|[^\\{{}}]+)|\\[a-z]+-?\d* ?|.", re.DOTALL
)


def without_unseen(rtf: str) -> str:
    """Drop the text for which such an effect is on. It lasts until it is off or its group ends."""
    if not _HAS_SWITCH.search(rtf):
        return rtf
    kept = []
    effects: frozenset[str] = frozenset()
    outer_groups = []
    for piece in _PIECE.finditer(rtf):
        if piece["text"] and effects:
            continue
        kept.append(piece[0])
        if piece["effect"] and piece["number"] == "0":
            effects -= {piece["effect"]}
        elif piece["effect"]:
            effects |= {piece["effect"]}
        elif piece[0].rstrip() == "\\plain":
            effects = frozenset()
        elif piece[0] == "{":
            outer_groups.append(effects)
        elif piece[0] == "}" and outer_groups:
            effects = outer_groups.pop()
    return "".join(kept)
