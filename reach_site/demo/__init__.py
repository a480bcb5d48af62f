"""A sample shop, and the tools, agent and logins with which to try the product on it."""
