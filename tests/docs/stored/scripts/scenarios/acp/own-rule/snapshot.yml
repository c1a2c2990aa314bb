environment:
  FOURTH: My rule
profile: acp
version: 1
