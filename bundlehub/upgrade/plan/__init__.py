"""The fewest changes to composer.json with which `composer update` reaches a Symfony version.

`present` checks that what we know explains the lock file. `pool` gathers the releases that could be
installed, `formula` states Composer's rules on them as SAT clauses, and `choice` has the solver pick among
them. `blockers` explains what had to be left out. `package_rows`, `changes` and `report` show the result.
"""
