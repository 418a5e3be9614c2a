"""The fewest changes to composer.json with which `composer update` reaches a Symfony version.

`pool` gathers the releases that could be installed, `formula` states Composer's rules on them as clauses,
and `choice` has the solver pick. `blockers` explains what it had to leave out. `rows`, `changes` and `report`
say what came of it.
"""
