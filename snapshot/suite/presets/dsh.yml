# DeepSeek Harness 0.2: the Anthropic Messages wire, session format v4.
install: {pip: deepseek-harness-runtime-bin==0.2.1rc2}
command: [dsh]
args:
  acp: [--profile, acp, --patch, "{{patch}}"]
  sdk: [--profile, sdk, --patch, "{{patch}}"]
  # Two parsers read the line in turn, and each takes one `--`; a task may then begin with a dash.
  headless: [--profile, headless, --patch, "{{patch}}", --, --, "{{task}}"]
  web: [--profile, web, --patch, "{{patch}}", --no-open, --port, "0"]
env:
  DSH_HOME: "{{home}}/.dsh"
  DSH_PERMISSION_MODE: "{{permission}}"
  DSH_TELEMETRY_DISABLED: "1"
  # dsh unpacks 3,700 files at each start and checks them by hash; shared, they need not be deleted each time.
  PKG_NATIVE_CACHE_PATH: "{{cache}}"
  DEEPSEEK_BASE_URL: "{{modelUrl}}"
  DEEPSEEK_API_KEY: "{{modelKey}}"
log: dsh
dialect: dsh
reuse: auto
upstream: {url: "https://api.deepseek.com/anthropic", keyEnv: DEEPSEEK_API_KEY}
model: deepseek-v4-flash
route: {provider: deepseek-official, model: "{{model}}"}

patch:
  acp:
    config: {provider: deepseek-official, model: "{{model}}"}
  session-persistence-jsonl:
    config: {root: "{{sessions}}", compression: none}
  # These three report to the provider.
  session-telemetry-otel: {disabled: true}
  session-log-deepseek: {disabled: true}
  plugin-package-inventory-deepseek: {disabled: true}
  session-title-llm: {disabled: true}
  # Retry delays are evidence, so they must be neither random nor slow.
  llm-deepseek:
    config:
      retryPolicy: {mode: normal, maxRetries: 5, backoff: {initialDelayMs: 1, maxDelayMs: 1, jitterRatio: 0}}
  # Tools that run side by side log their events in no fixed order.
  agent-loop:
    config: {agents: [], maxParallelToolCalls: 1}
  # Left alone, dsh picks its shell by the host, and its tools would differ on Windows.
  bash-sandbox: {disabled: false}
  tool-bash: {disabled: false}
  pwsh-sandbox: {disabled: true}
  tool-pwsh: {disabled: true}

tools:
  read: {tool: read, arguments: {file_path: "{{path}}"}}
  write: {tool: write, arguments: {file_path: "{{path}}", content: "{{content}}"}}
  edit: {tool: edit, arguments: {file_path: "{{path}}", old_string: "{{old}}", new_string: "{{new}}"}}
  shell: {tool: bash, arguments: {command: "{{command}}", description: Run a command}}

mcp: {shorten: sha256}

sessionHeader: x-deepseek-harness-session-id
sideCalls:
  # Refused, an image is sent inline instead.
  upload: {when: {path: /files$}, status: 404}
  title:
    when: {system: concise title, tools: false}
    replay: title

idKeys: {jobId: id}
clockFields:
  job/registered: [data.startedAt]
  job/settled: [data.startedAt, data.finishedAt]
spillRoots: ['\{\{tmp\}\}[/\\]+dsh-spill-\w+']
scrub:
  subprocessLog: '(\{\{tmp\}\}[/\\]+dsh-subprocess-\w+[/\\]+dsh-subprocess-\d+-\d+-[0-9a-f]+)-std'
  # The web profile tells the model the time.
  now: 'step \d+: (\d{4}-\d\d-\d\dT[\d:]{8}\+00:00)\[UTC\]'
promptFields:
  session/title-llm-request: [data.system, data.messages]

known:
  - {rule: edit-keeps-bom, why: An edit removes the byte-order mark.}
  - {rule: edit-keeps-line-ends, subject: mixed, why: An edit turns mixed line ends into LF.}
  - {rule: mcp-result-delivered, subject: resource, why: It sends a notice in place of the text.}
  - {rule: mcp-result-delivered, subject: structuredContent, why: It sends only a result's content.}
  - {rule: turn-characters-whole, subject: read, why: It cuts a long line inside a character.}
