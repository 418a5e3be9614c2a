"""The peewee models and every query. The database opens, and migrates itself, on first use."""
