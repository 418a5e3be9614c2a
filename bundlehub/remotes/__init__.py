"""One client for each outside thing: git, GitHub, Packagist, posts and feeds."""
