"""`explore`: stories, the table of ways to vary them, and what is done about a finding. See `command.py`."""
