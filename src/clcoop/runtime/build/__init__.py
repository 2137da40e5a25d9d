"""Private: turning source into programs."""
