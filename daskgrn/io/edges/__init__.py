"""Edge tables, read from and laid out for other tools."""
