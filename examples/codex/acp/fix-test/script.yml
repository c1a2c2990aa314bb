- prompt: Fix add in calc.sh, and run the test.
- tool: exec
  input: 'text(await tools.exec_command({cmd: "cat calc.sh"}))'
- tool: apply_patch
  input: |
    *** Begin Patch
    *** Update File: calc.sh
    @@
    -add() { echo $(($1 - $2)); }
    +add() { echo $(($1 + $2)); }
    *** End Patch
  answer: allow_once
- tool: exec
  input: 'text(await tools.exec_command({cmd: "sh test.sh"}))'
- Fixed, and the test passes.
