"""Checks which tool a sentence leads to. Nothing here runs a tool or writes to the audit."""
