"""The audit's pages. Importing a module registers them."""

from gateway.admin import calls, cases, changes, conversations  # noqa: F401
