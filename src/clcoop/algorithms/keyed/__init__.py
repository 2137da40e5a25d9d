"""Private: ``bincount``, ``histogram``, ``scatter_reduce`` and ``group_by``."""
