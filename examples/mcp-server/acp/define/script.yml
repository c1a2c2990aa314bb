- prompt: What are a pin and a peg?
- tool: mcp:glossary/define
  arguments: {word: pin}
- tool: mcp:glossary/define
  arguments: {word: peg}
- A pin holds a prompt. A peg is not in the glossary.
