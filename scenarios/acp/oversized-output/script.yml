- prompt: Print a long listing, then read its first lines.
- tool: bash
  arguments:
    command: "for n in $(seq 100 639); do printf '%s %099d\\n' $n 0; done"
    description: Print 56 KB
- tool: read
  arguments: {file_path: "{{spillLocator:bash.txt}}", limit: 2}
- It starts at 100.
