"""`new --from-session`: a scenario from the file in which an agent keeps a conversation."""
