"""From expression as it was read to the values that a network comes from."""
