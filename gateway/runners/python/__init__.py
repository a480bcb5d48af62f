"""Runs a tool as a function, in a worker process."""
