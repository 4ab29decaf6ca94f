"""Trained generators: their files, and translation with them."""
