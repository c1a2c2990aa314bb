# Cline, on the Chat Completions wire.
install: {npm: cline@3.0.76}
# npm links no `cline` command, since the packages for each platform claim that name too.
command: [node, "{{install}}/node_modules/cline/bin/cline", --acp]
model: gpt-4.1-mini
env:
  CLINE_PROVIDER: openai-compatible
  CLINE_API_KEY: "{{modelKey}}" # over ACP, the key of whichever provider is named
  CLINE_MODEL: "{{model}}"
  CLINE_SESSION_BACKEND_MODE: local # or its sessions run in a shared daemon
  CLINE_TELEMETRY_DISABLED: "1"
  CLINE_NO_AUTO_UPDATE: "1"
  E2E_TEST: "true" # or it asks data.cline.bot for feature flags, even with telemetry off
  CLINE_MCP_SETTINGS_PATH: "{{mcpConfig}}" # it ignores the servers that come with an ACP session
upstream: {url: "https://api.openai.com", keyEnv: OPENAI_API_KEY}
exitGraceMs: 20000 # on a busy machine it can take longer than the default

home:
  .cline/data/settings/providers.json:
    version: 1
    providers:
      openai-compatible:
        settings: {provider: openai-compatible, model: "{{model}}", baseUrl: "{{modelUrl}}/v1"}
        updatedAt: "2026-01-01T00:00:00.000Z"
  # For a model that is not listed, it silently asks for gpt-4o.
  .cline/data/settings/models.json:
    version: 1
    providers:
      openai-compatible:
        models:
          "{{model}}": {id: "{{model}}", name: "{{model}}"}

tools:
  read: {tool: read_files, arguments: {files: [{path: "{{path}}"}]}}
  write: {tool: apply_patch, arguments: {input: "{{patch}}"}}
  edit: {tool: apply_patch, arguments: {input: "{{patch}}"}}
  shell: {tool: run_commands, arguments: {commands: ["{{command}}"]}}

mcp: {toolName: "{{server}}__{{tool}}", lazy: true}

clockFields:
  session_info_update: [params.update.updatedAt]
scrub:
  os: '\n1\. Platform: (\w+)\n'
  # A call's title may stop in the middle of the run's folder.
  cutPath: '^\w+: .*[" ]((?:/|[A-Z]:\\)[^"\s]*)\.\.\.$'
  savedResult: 'cline://cache/[^/\s]+/([0-9a-f-]{36})\.result\.'

known:
  - {rule: edit-keeps-bom, why: An edit of the first line removes the byte-order mark.}
  - {rule: edit-keeps-line-ends, subject: mixed, why: An edit turns mixed line ends into CRLF.}
  - {rule: edit-keeps-bytes, subject: not UTF-8, why: An edit turns other bytes into U+FFFD.}
  - {rule: mcp-tool-offered, subject: next page, why: It reads only the first page of a server's tools.}
  - {rule: acp-capability, subject: session.configOptions.boolean, why: It lists a boolean option unasked.}
  - {rule: turn-cancel-stops, subject: later call, why: A queued patch is applied after a cancel.}
