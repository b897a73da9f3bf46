"""Slow fits, and the estimates that follow from them in seconds."""
