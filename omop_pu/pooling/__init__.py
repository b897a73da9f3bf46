"""Compares and pools the shared results of several runs. It never touches the case model."""
