"""The models of the results, and the catalogue of warnings."""
