"""The commands for the bundle index."""
