"""The Agent-Reach SDK. Only the names exported here are public."""

__all__: list[str] = []
