- prompt: Fix add in calc.sh, and run the test.
- tool: read_files
  arguments: {files: [{path: "{{cwd}}/calc.sh"}]}
  answer: allow_once
- tool: apply_patch
  arguments:
    input: |
      *** Begin Patch
      *** Update File: calc.sh
      @@
      -add() { echo $(($1 - $2)); }
      +add() { echo $(($1 + $2)); }
      *** End Patch
  answer: allow_once
- tool: run_commands
  arguments: {commands: [sh test.sh]}
  answer: allow_once
- Fixed, and the test passes.
