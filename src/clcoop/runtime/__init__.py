"""Private: finding devices, probing, building and launching."""
