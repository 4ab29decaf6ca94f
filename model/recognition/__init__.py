"""Is it still the same person? The recognisers of Identity-Aware CycleGAN, and matching."""
