"""Tools and services for a person's key, through the same actions and access rules as the admin."""
