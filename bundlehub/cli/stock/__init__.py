"""The commands for stock, prices and catalog entries."""
