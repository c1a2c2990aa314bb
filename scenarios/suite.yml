version: 1
compositions:
  # dsh's prompts are its makers' text, so only their hashes are committed.
  default: {preset: dsh, sidecars: digest}
  legacy: {preset: dsh-0.1, sidecars: digest}
