"""The consumer of queues that hold plain bodies, which keeps their order and works in batches."""
