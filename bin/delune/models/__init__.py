"""Model folders, and each network's encoder and decoder."""
