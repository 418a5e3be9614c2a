"""Applications: the repositories whose composer.lock we follow."""
