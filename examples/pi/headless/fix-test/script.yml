- prompt: Fix add in calc.sh, and run the test.
- tool: read
  arguments: {path: calc.sh}
- tool: edit
  arguments: {path: calc.sh, edits: [{oldText: "$1 - $2", newText: "$1 + $2"}]}
- tool: bash
  arguments: {command: sh test.sh}
- Fixed, and the test passes.
