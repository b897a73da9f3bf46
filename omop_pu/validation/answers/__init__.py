"""Estimates from reference answers: the truth for some persons, from charts, tests or surveys."""
