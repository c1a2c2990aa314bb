- prompt: Go
- arguments:
    command: echo noted >note; cat note
  tool: shell
- Done
