"""The tables of stock, prices and catalog entries, with the updates and the arithmetic that they store."""
