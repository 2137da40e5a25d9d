"""Private: ``roofline``, and the timing that the commands and benchmarks share."""
