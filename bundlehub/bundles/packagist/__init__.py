"""Packagist's API: its list of bundles, their downloads, and security advisories."""
