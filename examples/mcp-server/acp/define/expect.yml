- mcpCall: {server: glossary, tool: define, times: 2}
- result: {tool: "mcp:glossary/define", matches: holds a prompt}
- modelSaw: no entry for peg
- permission: {times: 2}
  only: [claude, codex, gemini]
