# Gemini CLI, on the Gemini wire.
install: {npm: "@google/gemini-cli@0.72.0"}
# With no model named, it asks another model to choose one before each prompt.
command: [gemini, --acp, --model, "{{model}}"]
args:
  headless: [--no-acp, "--prompt={{task}}"]
model: gemini-2.5-pro
env:
  GEMINI_API_KEY: "{{modelKey}}"
  GOOGLE_GEMINI_BASE_URL: "{{modelUrl}}"
  GEMINI_CLI_NO_RELAUNCH: "true"
upstream: {url: "https://generativelanguage.googleapis.com", keyEnv: GEMINI_API_KEY}
dialect: gemini
reuse: auto
readAtStart: [".*"] # settings and .env
exitGraceMs: 20000 # on a busy machine it can take longer than the default

home:
  .gemini/settings.json:
    security: {auth: {selectedType: gemini-api-key}, folderTrust: {enabled: false}}
    general: {enableAutoUpdate: false, enableAutoUpdateNotification: false}
    privacy: {usageStatisticsEnabled: false}
    telemetry: {enabled: false}
    # Left alone, its tools depend on whether the host has ripgrep and a terminal library.
    tools: {useRipgrep: false, shell: {enableInteractiveShell: false}}
    # It lists skills in the order that the file system happens to answer.
    skills: {disabled: [antigravity-support, skill-creator]}

tools:
  read: {tool: read_file, arguments: {file_path: "{{path}}"}}
  write: {tool: write_file, arguments: {file_path: "{{path}}", content: "{{content}}"}}
  edit:
    tool: replace
    arguments: {file_path: "{{path}}", instruction: Edit., old_string: "{{old}}", new_string: "{{new}}"}
  shell: {tool: run_shell_command, arguments: {command: "{{command}}"}}

mcp: {toolName: "mcp_{{server}}_{{tool}}", replace: '[^A-Za-z0-9_.:-]', shorten: ellipsis}

# It races with the first request of a session.
omitUpdates: [available_commands_update]
scrub:
  date: "\\nToday's date is (.+) \\(formatted according"
  os: '\nMy operating system is: (\w+)\n'
  # It names a call that the model gave no id by the tool, the clock and a count.
  callClock: '^[\w.-]+_(1\d{12})_\d+$'
  retrySeconds: '\. Retrying in (\d+)s\.\.\.'
  pid: '\nProcess Group PGID: (\d+)'

known:
  - {rule: edit-keeps-line-ends, subject: mixed, why: An edit turns mixed line ends into CRLF.}
  - {rule: edit-keeps-bytes, subject: not UTF-8, why: An edit turns other bytes into U+FFFD.}
  - {rule: mcp-tool-offered, subject: next page, why: It reads only the first page of a server's tools.}
  - {rule: mcp-result-delivered, subject: structuredContent, why: It sends only a result's content.}
  - {rule: acp-absolute-path, subject: tool_call, why: A load gives a diff a relative path.}
  - {rule: turn-failure-told, subject: cut stream, why: A cut reply to a tool's result is taken for whole.}
  - {rule: turn-characters-whole, subject: read, why: It cuts a long line inside a character.}
