composition: other
header:
  class: other
  pin: true
profile: acp
version: 1
