# Codex behind its ACP adapter, on the Responses wire.
install: {npm: "@agentclientprotocol/codex-acp@2.13.0"}
command: [codex-acp]
model: gpt-6.2-sol
env:
  SNAPSHOT_MODEL_KEY: "{{modelKey}}"
  NO_BROWSER: "1"
  INITIAL_AGENT_MODE: read-only
upstream: {url: "https://api.openai.com", keyEnv: OPENAI_API_KEY}
dialect: codex
reuse: auto
readAtStart: [".*"] # settings
exitGraceMs: 20000 # on a busy machine it can take longer than the default

home:
  .codex/config.toml: |
    model = "{{model}}"
    model_provider = "snapshot"
    approval_policy = "on-request"
    sandbox_mode = "read-only"
    check_for_update_on_startup = false
    web_search = "disabled"
    analytics = { enabled = false }
    features = { plugins = false, apps = false }

    [model_providers.snapshot]
    name = "snapshot"
    base_url = "{{modelUrl}}/v1"
    env_key = "SNAPSHOT_MODEL_KEY"
    wire_api = "responses"
    request_max_retries = 0
    stream_max_retries = 0

tools:
  read: {tool: exec, input: "text(await tools.exec_command({cmd: {{command:json}}}))"}
  write: {tool: apply_patch, input: "{{patch}}"}
  edit: {tool: apply_patch, input: "{{patch}}"}
  shell: {tool: exec, input: "text(await tools.exec_command({cmd: {{command:json}}}))"}

# Its model is shown no server's tools. It finds and calls them in programs, and sees what those pass on.
mcp:
  replace: '[^A-Za-z0-9_]'
  through:
    tool: exec
    lookup: |
      // @exec: {"max_output_tokens": 200000}
      for (const t of ALL_TOOLS) if (t.name.startsWith("mcp__")) text(`${t.name}\n${t.description}`);
    call: |
      // @exec: {"yield_time_ms": 3600000}
      const {content, ...rest} = await tools.{{tool}}({{arguments}});
      for (const p of content ?? []) p.type == "image" ? image(p) : p.type == "audio" ? audio(p) : text(p.text ?? p);
      if (rest.structuredContent != null) text(rest.structuredContent);
      if (rest.isError) text({isError: true});

sessionHeader: thread-id
sideCalls:
  title:
    when: {model: luna, lastMessage: very short title}
    reply: '{"title": "A scenario"}'

# The title arrives at no fixed point, or not at all. The list of commands quotes the prompt.
omitUpdates: [session_info_update, available_commands_update]
# A rejection aborts the turn, and on a busy machine the abort can come first.
omitWhenCancelled: [usage_update]
# New for each turn or each home. The model is shown none of them.
maskRequest:
  - client_metadata.turn_id
  - client_metadata.root_turn_id
  - client_metadata.x-codex-installation-id
  - client_metadata.x-codex-turn-metadata
scrub:
  date: '<current_date>([^<]+)</current_date>'
  shell: '\n  <shell>([^<]+)</shell>'
  timezone: '\n  <timezone>([^<]+)</timezone>'
  seconds: ['(?m)^Wall time:? ([\d.]+) seconds$', '"wall_time_seconds": ?([\d.]+(?:e-\d+)?)']
  chunk: ['"chunk_id": ?"([0-9a-f]{6})"', '(?m)^Chunk ID: ([0-9a-f]{6})$']

known:
  - {rule: edit-finds-text, subject: byte-order mark, why: A patch cannot match the line that has the mark.}
  - {rule: edit-keeps-bytes, subject: final newline, why: A patch adds one to a file that has none.}
  - {rule: mcp-result-delivered, subject: text beside structuredContent, why: It sends only the structure.}
  - {rule: acp-extension-name, subject: auth/status_update, why: The name lacks its underscore.}
  - {rule: acp-cancelled-by-client, subject: session/prompt, why: A rejection ends its turn as cancelled.}
  - {rule: acp-terminal-known, subject: tool_call, why: It names terminals of its own.}
  - {rule: turn-cancel-stops, subject: command, why: A command goes on running after a cancel.}
