- prompt: Print the word ready.
- tool: bash
  arguments: {command: "echo ready", description: "Print a word"}
- It printed ready.
- prompt: Thank you.
- You are welcome.
