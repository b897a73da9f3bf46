"""Extractions and fits that a later run can reuse."""
