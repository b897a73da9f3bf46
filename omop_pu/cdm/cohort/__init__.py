"""The population and its label."""
