"""Private: the launches of ``scan`` and ``reduce`` along axes."""
