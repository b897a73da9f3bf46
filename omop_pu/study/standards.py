"""The standard populations that a study can name, for both sexes together."""

import re
from dataclasses import dataclass

from omop_pu.study.strata import StandardCell


@dataclass(frozen=True)
class Standard:
    title: str
    source: str
    sizes: tuple[int, ...]
    """Of ages 0 to 4, 5 to 9 and so on. The last group, 85 and over, pools any older ones."""

    @property
    def cells(self) -> tuple[StandardCell, ...]:
        return tuple(
            StandardCell(
                from_age=5 * k, to_age=None if k == len(self.sizes) - 1 else 5 * k + 4, weight=size
            )
            for k, size in enumerate(self.sizes)
        )


# fmt: off
STANDARDS = {
    "us_2000": Standard(
        "the 2000 US standard population",
        "Anderson and Rosenberg (1998). Age standardization of death rates: implementation of the "
        "year 2000 standard. National Vital Statistics Reports 47(3).",
        (69_135, 72_533, 73_032, 72_169, 66_478, 64_529, 71_044, 80_762, 81_851,
         72_118, 62_716, 48_454, 38_793, 34_264, 31_773, 26_999, 17_842, 15_508),
    ),
    "who": Standard(
        "the WHO world standard population",
        "Ahmad and others (2001). Age standardization of rates: a new WHO standard. World Health "
        "Organization, Discussion Paper 31.",
        (8_860, 8_690, 8_600, 8_470, 8_220, 7_930, 7_610, 7_150, 6_590,
         6_040, 5_370, 4_550, 3_720, 2_960, 2_210, 1_520, 910, 635),
    ),
    "european_2013": Standard(
        "the 2013 European standard population",
        "Eurostat (2013). Revision of the European Standard Population.",
        (5_000, 5_500, 5_500, 5_500, 6_000, 6_000, 6_500, 7_000, 7_000,
         7_000, 7_000, 6_500, 6_000, 5_500, 5_000, 4_000, 2_500, 2_500),
    ),
}
# fmt: on
_SPELLINGS = {re.sub("_", "", name): name for name in STANDARDS} | {
    "who2000": "who",
    "esp2013": "european_2013",
    "europe2013": "european_2013",
}


def standard_named(spelling: str) -> Standard | None:
    name = _SPELLINGS.get(re.sub(r"[ _-]", "", spelling.lower()))
    return STANDARDS[name] if name else None


def standard_of(cells: tuple[StandardCell, ...]) -> Standard | None:
    return next((each for each in STANDARDS.values() if each.cells == cells), None)
