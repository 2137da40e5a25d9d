"""Private: ``partition=`` for the calls that total up, with what their ranks exchange."""
