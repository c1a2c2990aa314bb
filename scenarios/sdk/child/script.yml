- prompt: Ask a helper for a colour.
- tool: subagent
  arguments: {description: colour, prompt: "Name one colour."}
- The helper is running.
- child:
    - prompt: Name one colour.
    - Teal.
- The helper chose teal.
