"""What all methods share: epochs, the optimiser, precision and CUDA graphs."""
