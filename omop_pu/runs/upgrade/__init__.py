"""Opens what earlier releases stored. No other part of `runs` knows of an old format.

Format 1 was written by the releases 15a5326 and 4603fc7. It has no analysis.json, so its figures
are shown as they were stored, until charts or a rerun have them built anew. Format 2 was written by
2dbe068. Neither has private/store/, which is made once from their files.
"""

from omop_pu.runs.upgrade.results import shared_minimum, upgraded_results
from omop_pu.runs.upgrade.review import review_totals, upgrade_review
from omop_pu.runs.upgrade.store import EarlierStore, upgrade_answers, upgrade_store
from omop_pu.runs.upgrade.verdicts import refiled_verdicts

__all__ = [
    "EarlierStore",
    "refiled_verdicts",
    "review_totals",
    "shared_minimum",
    "upgrade_answers",
    "upgrade_review",
    "upgrade_store",
    "upgraded_results",
]
