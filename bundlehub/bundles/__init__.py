"""What the actors of the bundle half call: runs, stages, sources and GitHub."""
