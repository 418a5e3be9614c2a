"""Finds bundles by what a person types, and finds alternatives to an abandoned one."""
