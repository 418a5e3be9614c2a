"""Where a plan learns of releases: Composer repositories, local folders and the index."""
