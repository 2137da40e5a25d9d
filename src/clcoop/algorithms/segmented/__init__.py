"""Private: the launches of ``scan`` and ``reduce`` over segments."""
