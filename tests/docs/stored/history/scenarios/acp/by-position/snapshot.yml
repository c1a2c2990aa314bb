header:
  class: default
  pin: true
profile: acp
version: 1
