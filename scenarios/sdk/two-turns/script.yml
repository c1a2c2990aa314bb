- prompt: "Write a short note for me in {{cwd}}."
- reasoning: Nothing to do yet.
  text: Which text?
- prompt: Never mind.
- Very well.
