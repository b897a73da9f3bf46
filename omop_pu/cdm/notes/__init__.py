"""Read clinical notes: as plain text, and for mentions of a condition."""
