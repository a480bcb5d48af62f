"""A keyed hash chain over the audit tables. A row's own signature shows an edit; the chain shows a removal."""
