"""Rate limits, concurrency caps and the cache, exact across processes."""
