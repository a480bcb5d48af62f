"""Runs a tool as one SQL statement."""
