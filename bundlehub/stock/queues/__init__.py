"""The location queues: declaring them, publishing to them, and storing what they receive."""
