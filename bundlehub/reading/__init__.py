"""The one way to ask, for programs, commands and the site. It needs the database and nothing else."""
