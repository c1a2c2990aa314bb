"""What each command does. They print nothing, and raise UsageError if nothing can run."""
