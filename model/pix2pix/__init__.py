"""Pix2Pix: a U-Net, a conditional PatchGAN and L1 (Isola, Zhu, Zhou and Efros, 2017)."""
