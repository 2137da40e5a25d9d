"""Private: jobs that are timed beside their baselines."""
