# One MCP server and one script, in five agents. Only what is the server's is stored.
version: 1
compositions:
  claude:
    preset: claude
    evidence: extension
    mcpServers: &servers
      glossary: {command: ["{{python}}", "{{suite}}/server.py"]}
    watch: [server.py]
  codex: {preset: codex, evidence: extension, mcpServers: *servers, watch: [server.py]}
  dsh: {preset: dsh, evidence: extension, mcpServers: *servers, watch: [server.py]}
  gemini: {preset: gemini, evidence: extension, mcpServers: *servers, watch: [server.py]}
  opencode: {preset: opencode, evidence: extension, mcpServers: *servers, watch: [server.py]}
