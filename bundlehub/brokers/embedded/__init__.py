"""The broker that needs no server: its queues lie in an SQLite file in the home folder."""
