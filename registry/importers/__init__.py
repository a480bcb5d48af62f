"""Turns descriptions of requests into tool definitions. Nothing here touches the database or the network."""
