"""The SQL tables, and every query and change of state."""
