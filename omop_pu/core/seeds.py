"""The seeds that a study accepts. Apart from the settings, which load the classifier."""

from omop_pu.core.errors import InputError


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**31:
        raise InputError(f"The seed must be a whole number from 0 to {2**31 - 1}.")
