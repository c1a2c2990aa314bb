- prompt: Where are we?
- tool: bash
  arguments: {command: "pwd && echo ready", description: "Print the working folder"}
- "We are in {{cwd}}."
