"""Tools that are declared in Python."""
