"""The study file as validated values, and the built-in conditions."""

from omop_pu.study.model import Period, Study

__all__ = ["Period", "Study"]
