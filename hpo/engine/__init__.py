"""Runs the trials that the director hands out, on Ray Tune or in this process."""
