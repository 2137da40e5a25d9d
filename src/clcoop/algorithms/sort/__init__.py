"""Private: ``sort``, ``argsort`` and ``sort_by_key``."""
