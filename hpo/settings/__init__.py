"""The study file: its schema, its YAML, and `--set`."""
