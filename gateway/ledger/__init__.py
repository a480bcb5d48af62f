"""Writes and held calls, each claimed in the database before anything is sent. docs/writes.md states the rules."""
