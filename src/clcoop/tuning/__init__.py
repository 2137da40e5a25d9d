"""Private: what is fastest on each device, as data."""
