- prompt: Which files are over a year old?
- tool: bash
  arguments: {command: "find . -type f -mtime +365", description: "Find old files"}
- Only old.txt.
