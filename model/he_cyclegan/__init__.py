"""HE-CycleGAN: its configuration, networks, losses and step."""
