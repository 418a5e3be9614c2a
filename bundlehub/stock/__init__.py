"""Stock, prices and catalog entries for each location."""
