- prompt: Fix add in calc.sh, and run the test.
- tool: Read
  arguments: {file_path: "{{cwd}}/calc.sh"}
- tool: Edit
  arguments: {file_path: "{{cwd}}/calc.sh", old_string: "$1 - $2", new_string: "$1 + $2"}
  answer: allow_once
- tool: Bash
  arguments: {command: sh test.sh, description: Run the test}
  answer: allow_once
- Fixed, and the test passes.
