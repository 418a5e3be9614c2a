"""The pages of the bundle index."""
