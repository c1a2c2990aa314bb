"""What was asked for, which scenarios that means, and which of them need to run."""
