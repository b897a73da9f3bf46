"""The arguments of a table's run, and the variants that override them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, StrictBool, StrictInt, StrictStr, ValidationError

from omop_pu.core.errors import InputError, suggest
from omop_pu.core.files import file_errors
from omop_pu.study.definitions import Section
from omop_pu.study.linked_files import MAX_STUDY_BYTES
from omop_pu.study.variants import checked_variants, naming_variant, overridden
from omop_pu.tables.table import column_key
from omop_pu.tables.text import as_text, parse_toml
from omop_pu.tables.times import DateColumns

Names = Annotated[
    tuple[StrictStr, ...], BeforeValidator(lambda x: [x] if isinstance(x, str) else x)
]
# One table, one folder and one review serve every variant.
_OF_THE_RUN = ("table", "out", "id_column", "jobs", "scheduler", "fresh", "progress")


class TableArguments(Section):
    """The arguments of `estimate_table` that a variant may override."""

    label: StrictStr
    ignore: Names = ()
    categories: Names = ()
    truth: StrictStr | None = None
    methods: Names = ()
    headline: StrictStr | None = None
    seed: StrictInt = 0
    code_days: StrictStr | None = None
    visits: StrictStr | None = None
    by: Names = ()
    reference: StrictStr | None = None
    reference_sensitivity: float = 1.0
    reference_specificity: float = 1.0
    reference_overrules_codes: StrictBool | None = None
    signals: Names = ()
    weights: StrictStr | None = None
    positive_predictive_value: float = 1.0
    index_date: StrictStr | None = None
    end_date: StrictStr | None = None
    code_date: StrictStr | None = None
    death_date: StrictStr | None = None
    arm: StrictStr | None = None
    comparator: StrictStr | None = None
    code_sensitivity: float | dict[str, float] | None = None
    code_ppv: float | dict[str, float] | None = None

    @property
    def dates(self) -> DateColumns | None:
        """The columns of the follow-up, if there is one."""
        if self.index_date and self.end_date and self.code_date:
            return DateColumns(self.index_date, self.end_date, self.code_date, self.death_date)
        others = self.death_date, self.arm, self.comparator, self.code_sensitivity, self.code_ppv
        if any((self.index_date, self.end_date, self.code_date, *others)):
            raise InputError(
                "A study of new cases needs three columns of dates. Name them all, with "
                "--index-date, --end-date and --code-date."
            )
        return None

    @property
    def never_features(self) -> tuple[str, ...]:
        """The columns whose role keeps them out of the features."""
        single = (self.label, self.truth, self.code_days, self.reference, self.weights)
        return (*filter(None, (*single, *(self.dates or ()))), *self.signals)

    def other_question(self, variant: Self) -> str | None:
        """Say how a variant's question differs, if it does."""
        if column_key(variant.label) != column_key(self.label):
            return f"another label, “{variant.label}”"
        if (variant.index_date, variant.end_date) != (self.index_date, self.end_date):
            return "another time at risk"
        return None

    def overridden_by(self, overrides: Mapping[str, Any]) -> Self:
        """Give the arguments of a variant."""
        known = type(self).model_fields
        for key in overrides:
            if key in _OF_THE_RUN:
                raise InputError(f"The variants share the run's {key}. Remove the key.")
            if key not in known:
                raise InputError(f"{key}: unknown key. {suggest(str(key), known)}")
        try:
            return self.model_validate(overridden(dict(self), overrides))
        except ValidationError as error:
            fault = error.errors()[0]
            cause = fault["msg"].replace("tuple", "list")
            raise InputError(f"{fault['loc'][0]}: {cause}. Correct its value.") from None


def table_variants(main: TableArguments, variants: object) -> dict[str, TableArguments]:
    """Give each variant's arguments."""
    arguments = {}
    for name, overrides in checked_variants(variants).items():
        with naming_variant(name):
            arguments[name] = main.overridden_by(overrides)
            if bool(arguments[name].dates) != bool(main.dates):
                raise InputError(
                    "A prevalence and an incidence cannot share a table. Estimate each by itself."
                )
    return arguments


def read_variants(path: Path) -> dict[str, Any]:
    """Read a TOML file that holds only sections named [variants.NAME]."""
    with file_errors(path), path.open("rb") as file:
        content = file.read(MAX_STUDY_BYTES + 1)
    if len(content) > MAX_STUDY_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_STUDY_BYTES:,} bytes for variants.")
    text = as_text(content, path)
    try:
        keys = parse_toml(text)
        if list(keys) != ["variants"]:
            raise InputError("Write each variant's keys under [variants.NAME], and nothing else.")
        return checked_variants(keys["variants"])
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
