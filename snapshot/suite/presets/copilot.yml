# GitHub Copilot CLI with a provider of your own, on the Chat Completions wire.
install: {npm: "@github/copilot@1.0.102"}
command: [copilot]
args:
  acp: [--acp]
  headless: [--silent, --prompt, "{{task}}"]
model: gpt-4.1
env:
  COPILOT_PROVIDER_BASE_URL: "{{modelUrl}}/v1"
  COPILOT_PROVIDER_API_KEY: "{{modelKey}}"
  COPILOT_MODEL: "{{model}}"
  COPILOT_OFFLINE: "true" # no sign-in, telemetry, web tools or GitHub MCP server
  COPILOT_AUTO_UPDATE: "false"
  COPILOT_PKG_CACHE_HOME: "{{cache}}" # or it unpacks 235 MB into each run's home
upstream: {url: "https://api.openai.com", keyEnv: OPENAI_API_KEY}
exitGraceMs: 20000 # on a busy machine it can take longer than the default

tools:
  read: {tool: view, arguments: {path: "{{path}}"}}
  write: {tool: create, arguments: {path: "{{path}}", file_text: "{{content}}"}}
  edit: {tool: edit, arguments: {path: "{{path}}", old_str: "{{old}}", new_str: "{{new}}"}}
  shell: {tool: bash, arguments: {command: "{{command}}", description: Run a command}}

# It refuses a stdio server that comes with an ACP session.
mcp:
  toolName: "{{server}}-{{tool}}"
  args:
    acp: [--additional-mcp-config, "@{{mcpConfig}}"]
    headless: [--additional-mcp-config, "@{{mcpConfig}}"]

# Its title races with config_option_update, and its commands with the reply to session/new.
omitUpdates: [session_info_update, available_commands_update]
scrub:
  os: ['\n\* Operating System: (\w+)\n', '/@github/copilot-(\w+-\w+)/copilot']
  # Those of git, curl and gh that are on PATH.
  hostTools: '\n\* Available tools: (.+)\n</environment_context>'
  # A call's title keeps only the end of a long path.
  runTail: '^(?:Viewing|Editing|Creating) \.\.\.(\S*)/snapshot-cwd\b'
  # When headless, it announces this id nowhere else.
  sessionFolder: '/\.copilot/session-state/([0-9a-f-]{36})\n'
  savedResult: '/(1\d{12}-copilot-tool-output-[0-9a-f]{32})\.'

known:
  - {rule: edit-keeps-bytes, subject: not UTF-8, why: An edit turns other bytes into U+FFFD.}
  - {rule: mcp-result-delivered, subject: resource_link, why: It drops such parts.}
  - {rule: mcp-result-delivered, subject: binary resource, why: It drops such parts.}
  - {rule: mcp-result-delivered, subject: audio, why: It drops such parts.}
  - {rule: mcp-result-delivered, subject: image, why: It drops such parts.}
  - {rule: message-not-empty, subject: assistant, why: It sends an empty reply back with null content.}
