"""What the gateway tells people and agents unasked. docs/notifications.md says who hears what."""
