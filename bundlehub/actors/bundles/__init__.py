"""The bundle half: the pipeline, discovery and the night."""
