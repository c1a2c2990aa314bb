# Claude Code, on the Anthropic Messages wire. Its ACP adapter brings the program with it.
install: {npm: "@agentclientprotocol/claude-agent-acp@0.101.0"}
command: [claude-agent-acp]
args:
  headless: [--cli, --print, --, "{{task}}"]
model: claude-sonnet-5-5
env:
  ANTHROPIC_BASE_URL: "{{modelUrl}}"
  ANTHROPIC_API_KEY: "{{modelKey}}"
  ANTHROPIC_MODEL: "{{model}}"
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
  CLAUDE_CODE_DISABLE_AUTO_MEMORY: "1"
  CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION: "false" # a call that races with the end of the scenario
  ENABLE_TOOL_SEARCH: "false" # or it holds a server's tools back until the model searches for them
  DISABLE_TELEMETRY: "1"
  DISABLE_AUTOUPDATER: "1"
upstream: {url: "https://api.anthropic.com", keyEnv: ANTHROPIC_API_KEY}
dialect: claude
reuse: auto
readAtStart: [".*"] # settings
exitGraceMs: 20000 # on a busy machine it can take longer than the default

home:
  .claude/settings.json:
    # Left alone, it offers that mode to every user but root.
    permissions: {defaultMode: default, disableBypassPermissionsMode: disable}

tools:
  read: {tool: Read, arguments: {file_path: "{{path}}"}}
  write: {tool: Write, arguments: {file_path: "{{path}}", content: "{{content}}"}}
  edit: {tool: Edit, arguments: {file_path: "{{path}}", old_string: "{{old}}", new_string: "{{new}}"}}
  shell: {tool: Bash, arguments: {command: "{{command}}"}}

mcp:
  args: {headless: [--mcp-config, "{{mcpConfig}}"]}

sessionHeader: [x-claude-code-agent-id, x-claude-code-session-id] # a subagent sends both
injectedText: [^<system-reminder>]
sideCalls:
  title:
    when: {system: naming a coding session}
    reply: '{"title": "A scenario"}'

# Each arrives at no fixed point: a tool starts before its reply has ended, and so races with the count of
# tokens. The list of commands also quotes the prompts of its skills.
omitUpdates: [session_info_update, available_commands_update, usage_update]
maskRequest: [metadata.user_id]
clockFields:
  tool_call_update: [params.update._meta.claudeCode.toolResponse.totalDurationMs]
scrub:
  # The last part of its version is a hash of the first prompt.
  promptHash: 'cc_version=\d+\.\d+\.\d+\.([0-9a-f]{3});'
  os: ['\n - Platform: (\w+)\n', '\n - OS Version: (\w+) ']
  shell: '\n - Shell: (\w+)\n'
  durationMs: '(?m)^duration_ms: (\d+)</usage>' # of a subagent
  savedResult: '/tool-results/mcp-[\w-]+?-(1\d{12}(?:-[0-9a-z]+)?)\.'

known:
  - {rule: edit-keeps-line-ends, subject: mixed, why: An edit gives all lines the same end.}
  - {rule: edit-as-asked, subject: trailing spaces, why: It strips them from new text outside Markdown.}
  - {rule: mcp-result-delivered, subject: text beside structuredContent, why: It sends only the structure.}
  - {rule: reasoning-prefix, subject: messages, why: After a compaction it sends earlier thinking back.}
