"""Composer's rules and Symfony's calendar. Nothing here does I/O or reads the clock."""
