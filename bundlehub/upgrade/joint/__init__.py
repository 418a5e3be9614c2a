"""One plan for many applications: in which order to release our own packages.

`planning` makes each application's own plan. Where that is not complete, `needs` finds the releases that
would complete it. `waves` puts the releases of all applications in order, and `report` shows the result.
"""
