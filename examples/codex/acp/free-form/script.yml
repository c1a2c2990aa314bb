- prompt: Multiply 6 by 7.
- tool: exec
  input: text(6 * 7)
- It is 42.
