"""Sample data on which the demo runs the real actors."""
