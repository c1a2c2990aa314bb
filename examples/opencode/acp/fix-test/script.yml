- prompt: Fix add in calc.sh, and run the test.
- tool: read
  arguments: {filePath: calc.sh}
- tool: edit
  arguments: {filePath: calc.sh, oldString: "$1 - $2", newString: "$1 + $2"}
  answer: allow_once
- tool: bash
  arguments: {command: sh test.sh, description: Run the test}
  answer: allow_once
- Fixed, and the test passes.
