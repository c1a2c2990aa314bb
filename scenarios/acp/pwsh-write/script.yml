- prompt: Save the word hello with PowerShell.
- tool: pwsh
  arguments:
    command: Set-Content -NoNewline -Path hello.txt -Value hello
    description: Write a file
- Saved.
