"""Finding, reading and splitting sketches and photos."""
