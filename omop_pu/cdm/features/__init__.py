"""What is known about each person, apart from the label."""
