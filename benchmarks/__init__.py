"""Run from the project's root: `make bench`. Everything listens and connects on loopback only."""
