- prompt: My name is Ada.
- text: ["Hello, ", "Ada."]
  usage: {inputTokens: 120, outputTokens: 12}
- prompt: What is my name?
- Your name is Ada.
