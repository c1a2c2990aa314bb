# Qwen Code, on the Chat Completions wire.
install: {npm: "@qwen-code/qwen-code@0.24.4"}
command: [qwen]
args:
  acp: [--acp]
  headless: [--prompt, "{{task}}"]
model: qwen3-coder-plus
env:
  OPENAI_BASE_URL: "{{modelUrl}}/v1"
  OPENAI_API_KEY: "{{modelKey}}"
  OPENAI_MODEL: "{{model}}"
upstream: {url: "https://dashscope-intl.aliyuncs.com/compatible-mode", keyEnv: DASHSCOPE_API_KEY}
exitGraceMs: 20000 # on a busy machine it can take longer than the default

home:
  .qwen/settings.json:
    security: {auth: {selectedType: openai}}
    # Left alone, it holds a server's tools back until the model searches for them.
    tools: {approvalMode: default, toolSearch: {enabled: false}}
    general: {enableAutoUpdate: false}
    privacy: {usageStatisticsEnabled: false}
    telemetry: {enabled: false}
    # Each of these calls the model in the background.
    memory: {enableManagedAutoMemory: false, enableManagedAutoDream: false}
    ui: {enableFollowupSuggestions: false}

tools:
  read: {tool: read_file, arguments: {file_path: "{{path}}"}}
  write: {tool: write_file, arguments: {file_path: "{{path}}", content: "{{content}}"}}
  edit: {tool: edit, arguments: {file_path: "{{path}}", old_string: "{{old}}", new_string: "{{new}}"}}
  shell: {tool: run_shell_command, arguments: {command: "{{command}}"}}

mcp:
  urlKey: httpUrl
  shorten: fnv1a
  args: {headless: [--mcp-config, "{{mcpConfig}}"]}

# It quotes the prompts of its skills, and lands at no fixed point.
omitUpdates: [available_commands_update]
clockFields:
  tool_call_update: [params.update.rawOutput.pid]
  agent_message_chunk: [params.update._meta.durationMs]
scrub:
  os: '\nMy operating system is: (\w+)\n'
  pid: '\nProcess Group PGID: (\d+)'
  # It is in the system prompt, which scenarios with different files share.
  seedCommit: '\ngit: ([0-9a-f]{7,}) Initial commit'

known:
  - {rule: edit-keeps-line-ends, subject: mixed, why: An edit turns mixed line ends into CRLF.}
  - {rule: edit-keeps-bytes, subject: not UTF-8, why: An edit turns other bytes into U+FFFD.}
  - {rule: acp-extension-name, subject: craft/drainMidTurnQueue, why: The name lacks its underscore.}
  - {rule: acp-extension-name, subject: qwen/notify/session/mode-update, why: The name lacks its underscore.}
  - {rule: turn-characters-whole, subject: read, why: It cuts a long file inside a character.}
  - {rule: turn-characters-whole, subject: shell, why: It cuts a command's long output inside a character.}
