- prompt: Ask a subagent.
- tool: task
  arguments: {description: Add, prompt: "What is 2 + 2?", subagent_type: general}
- child:
    - prompt: What is 2 + 2?
    - "4"
- It says 4.
