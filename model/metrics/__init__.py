"""FID, KID, SSIM, LPIPS and FSIM, always in full precision."""
