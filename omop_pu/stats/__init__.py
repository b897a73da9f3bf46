"""Small statistics that several steps share."""
