"""The audit's pages. Importing a module registers them."""

from gateway.admin import calls, changes, conversations  # noqa: F401
