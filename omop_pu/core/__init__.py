"""What every other package may use: errors, warnings, atomic files and progress."""
