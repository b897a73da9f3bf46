"""A folder or zip of tables, read as a database."""
