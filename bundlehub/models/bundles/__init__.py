"""What is stored of bundles, and the queries over it."""
