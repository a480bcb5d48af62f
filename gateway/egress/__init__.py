"""The one way out to the network: guarded addresses, a true deadline, bounded replies."""
