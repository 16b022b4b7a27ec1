"""Reports on a table before it is stored: how it is read, and what it would change."""
