"""Turns private results into results that may be shared."""
