"""Reads a form whose rows are marked in a column under "Yes" or under "No"."""

import re

_HEADER = re.compile(r"(?:^|[|\t]|  ) *(yes|no)[|\t ]+(?!\1)(?:yes|no) *(?:$|[|\t]|  )", re.I)
_ANSWER = re.compile(r"\b(?:yes|no)\b", re.IGNORECASE)
_MARK = re.compile(r"(?<!\w)[x✓✔√☑☒](?!\w)", re.IGNORECASE)
_LABEL = re.compile(r"[^|\t\[☐]*")
_CELL_BORDER = re.compile(r"[|\t]")
LONGEST_ROW = 300


def with_columns_answered(text: str) -> str:
    """Write each marked row as "label: yes" or "label: no", down to the next blank line."""
    lines = []
    header = ""
    for line in text.split("\n"):
        if not line.strip() or len(line) > LONGEST_ROW:
            header = ""
        elif _HEADER.search(line):
            header = line
        elif header:
            line = _answered(line, header)
        lines.append(line)
    return "\n".join(lines)


def _answered(row: str, header: str) -> str:
    marks = list(_MARK.finditer(row))
    if len(marks) != 1 or _ANSWER.search(row):
        return row
    label = _LABEL.findall(row[: marks[0].start()])[0].strip()
    if not label:
        return row
    # A header may lack the empty cell above the labels.
    header = f"|{header}" if _ANSWER.match(header) else header
    column = _column(row, marks[0].start())
    nearest = min(_ANSWER.finditer(header), key=lambda x: abs(_column(header, x.start()) - column))
    return f"{label}: {nearest[0]}"


def _column(line: str, position: int) -> int:
    """Count in cells where the line has borders, and otherwise in characters."""
    return len(_CELL_BORDER.findall(line[:position])) or position
