"""A run, and the folder that stores it."""
