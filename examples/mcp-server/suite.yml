# One MCP server, tested inside three agents. Their prompts are their makers' text, so only hashes are committed.
version: 1
compositions:
  claude:
    preset: claude
    sidecars: digest
    mcpServers: &servers
      glossary: {command: ["{{python}}", "{{suite}}/server.py"]}
    watch: [server.py]
    # The other two do not ask before they call a server.
    home: {.claude/settings.json: {permissions: {allow: [mcp__glossary]}}}
  dsh: {preset: dsh, sidecars: digest, mcpServers: *servers, watch: [server.py]}
  opencode: {preset: opencode, sidecars: digest, mcpServers: *servers, watch: [server.py]}
