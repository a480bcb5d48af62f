"""From what a runner reports to what a model reads: judge, mask, select, then trim."""
