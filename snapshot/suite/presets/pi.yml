# pi, on the Chat Completions wire. Headless only: it has no ACP of its own, and never asks for permission.
install: {npm: "@earendil-works/pi-coding-agent@1.10.0"}
command: [pi]
profiles: [headless]
args:
  headless: [--print, --, "{{task}}"]
model: gpt-4.1-mini
env:
  PI_OFFLINE: "1" # no update check or model catalog. It has no telemetry.
  SNAPSHOT_MCP_CONFIG: "{{mcpConfig}}"
upstream: {url: "https://api.openai.com", keyEnv: OPENAI_API_KEY}
exitGraceMs: 20000 # on a busy machine it can take longer than the default

home:
  .pi/agent/settings.json: {defaultProvider: snapshot, defaultModel: "{{model}}"}
  .pi/agent/models.json:
    providers:
      snapshot:
        api: openai-completions
        baseUrl: "{{modelUrl}}/v1"
        apiKey: "{{modelKey}}"
        models: [{id: "{{model}}", input: [text, image]}]
  # No flag names a file of servers. Without `direct`, only the model's scripts could call their tools.
  .pi/snapshot-mcp.js: |
    import { readFileSync } from "node:fs";
    export default (pi) => {
      const { mcpServers } = JSON.parse(readFileSync(process.env.SNAPSHOT_MCP_CONFIG, "utf8"));
      for (const [name, server] of Object.entries(mcpServers)) {
        pi.registerMcpServer(name, { ...server, exposure: "direct" });
      }
    };

tools:
  read: {tool: read, arguments: {path: "{{path}}"}}
  write: {tool: write, arguments: {path: "{{path}}", content: "{{content}}"}}
  edit: {tool: edit, arguments: {path: "{{path}}", edits: [{oldText: "{{old}}", newText: "{{new}}"}]}}
  shell: {tool: bash, arguments: {command: "{{command}}"}}

mcp:
  replace: '[^A-Za-z0-9_]'
  args: {headless: [--extension, "{{home}}/.pi/snapshot-mcp.js"]}

scrub:
  savedResult: '/pi-mcp-([0-9a-f]{16})\.'

known:
  - {rule: edit-keeps-bytes, subject: not UTF-8, why: An edit turns other bytes into U+FFFD.}
  - {rule: turn-failure-told, subject: overflow, why: It prints nothing and exits with status 0.}
