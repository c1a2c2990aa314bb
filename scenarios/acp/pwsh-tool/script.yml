- prompt: Multiply 6 by 7 in PowerShell.
- tool: pwsh
  arguments: {command: "[Console]::Out.Write(6 * 7)", description: Multiply}
- "42."
