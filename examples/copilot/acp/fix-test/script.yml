- prompt: Fix add in calc.sh, and run the test.
- tool: view
  arguments: {path: "{{cwd}}/calc.sh"}
- tool: edit
  arguments: {path: "{{cwd}}/calc.sh", old_str: "$1 - $2", new_str: "$1 + $2"}
  answer: allow_once
- tool: bash
  arguments: {command: sh test.sh, description: Run the test}
  answer: allow_once
- Fixed, and the test passes.
