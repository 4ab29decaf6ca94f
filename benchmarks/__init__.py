"""Speed measurements, each a ratio against a baseline timed in the same run."""
