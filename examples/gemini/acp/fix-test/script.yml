- prompt: Fix add in calc.sh, and run the test.
- tool: read_file
  arguments: {file_path: calc.sh}
- tool: replace
  arguments: {file_path: calc.sh, instruction: Add., old_string: "$1 - $2", new_string: "$1 + $2"}
  answer: allow_once
- tool: run_shell_command
  arguments: {command: sh test.sh, description: Run the test}
  answer: allow_once
- Fixed, and the test passes.
