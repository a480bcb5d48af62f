"""The reviewers' pages, at /review/."""
