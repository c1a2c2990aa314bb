- prompt: Count the lines of poem.txt.
- error: {code: TRANSPORT, message: "DeepSeek API stream from {{modelUrl}} failed"}
- tool: bash
  arguments: {command: 'grep -c "" poem.txt', description: "Count lines"}
- It has two lines.
