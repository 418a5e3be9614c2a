"""Imports files: CSV, XLSX, JSON and JSON Lines."""
