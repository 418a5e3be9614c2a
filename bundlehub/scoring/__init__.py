"""The score of a bundle: plain facts go in, and points with their reasons come out."""
