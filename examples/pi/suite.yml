version: 1
compositions:
  # The agent's prompts are its makers' text, so only their hashes are committed.
  default: {preset: pi, sidecars: digest}
