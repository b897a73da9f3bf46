"""Lets reference answers set the headline, and everything that follows from it."""
