header:
  class: default
  pin: true
platform: posix
profile: acp
version: 1
workspace:
  final: true
  setup: git
