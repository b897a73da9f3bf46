"""Renders the SQL templates and transfers their rows."""
