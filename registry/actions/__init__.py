"""Every change to the registry: checked for its actor, made and audited in one transaction, announced after commit."""
