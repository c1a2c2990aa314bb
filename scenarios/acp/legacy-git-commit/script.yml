- prompt: Fix add, run the test and commit.
- tool: read
  arguments: {file_path: calc.sh}
- tool: edit
  arguments: {file_path: calc.sh, old_string: "$1 - $2", new_string: "$1 + $2"}
- tool: bash
  arguments:
    command: sh test.sh && git commit --quiet --all --message 'Fix add' && git log --format='%h %s'
    description: Test and commit
- Fixed and committed.
