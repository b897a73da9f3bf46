"""A wave as a REDCap project: its data dictionary, and the file that creates its records."""

import pandas as pd

from omop_pu.tables import onsets
from omop_pu.tables.review_sheet import ANSWER, NOTES, ONSET

FORM = "chart_review"
_HEADINGS = (
    *("Variable / Field Name", "Form Name", "Section Header", "Field Type", "Field Label"),
    *("Choices, Calculations, OR Slider Labels", "Field Note"),
    *("Text Validation Type OR Show Slider Number", "Text Validation Min", "Text Validation Max"),
    *("Identifier?", "Branching Logic (Show field only if...)", "Required Field?"),
    *("Custom Alignment", "Question Number (surveys only)", "Matrix Group Name"),
    *("Matrix Ranking?", "Field Annotation"),
)
# Each field's type, choices, note and validation.
_ASKED = {
    "reviewer": ("text", "", "Your name, spelled the same on every chart.", ""),
    "is_case": (
        "radio",
        "yes, Yes | no, No | unsure, Unsure | unavailable, Chart unavailable",
        "Did the person have the condition within these dates?",
        "",
    ),
    "certainty": ("radio", "high, High | medium, Medium | low, Low", "", ""),
    "onset": ("text", "", "If it is known.", "date_ymd"),
    NOTES: ("notes", "", "", ""),
}


def redcap_files(sheet: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """A field's label is its name in words, so that an export of labels reads back too."""
    records = sheet.drop(columns=[ANSWER, ONSET, NOTES], errors="ignore")
    fields = dict.fromkeys(records, ("text", "", "Do not change this.", "")) | _ASKED
    if ONSET in sheet:
        fields[ONSET] = ("text", "", f"Every yes needs one. {onsets.REMEDY}", "")
    rows = [
        [name, FORM, "", kind, name.replace("_", " ").capitalize(), *rest, "", ""]
        + ["y" * (name == records.columns[1])]
        + [""] * 7
        for name, (kind, *rest) in fields.items()
    ]
    return {"dictionary": pd.DataFrame(rows, columns=_HEADINGS), "import": records}
