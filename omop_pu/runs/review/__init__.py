"""A run's chart review as its folder holds it: the sample, the sheets and every answer."""
