"""The simulator's one error."""


class SimulationError(ValueError):
    """A request was refused. The message names the cause and the remedy, and never a password."""
