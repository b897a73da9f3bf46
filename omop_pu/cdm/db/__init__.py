"""Connections, and the ways in which engines differ."""
