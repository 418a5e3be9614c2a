"""What the stage actors call: the runs, the order of the stages, and each stage's rules."""
