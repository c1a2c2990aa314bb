# opencode, on the Chat Completions wire.
install: {npm: opencode-ai@1.19.5}
command: [opencode, acp]
model: gpt-4.1-mini
env:
  OPENCODE_DISABLE_AUTOUPDATE: "1"
  OPENCODE_DISABLE_MODELS_FETCH: "1"
  OPENCODE_DISABLE_DEFAULT_PLUGINS: "1"
  OPENCODE_DISABLE_LSP_DOWNLOAD: "1"
  npm_config_offline: "true" # it would install a plugin in the background
upstream: {url: "https://api.openai.com", keyEnv: OPENAI_API_KEY}
reuse: auto
readAtStart: [".*", "opencode.json*"] # settings, skills and plugins
exitGraceMs: 20000 # on a busy machine it can take longer than the default

home:
  .config/opencode/opencode.json:
    model: snapshot/{{model}}
    autoupdate: false
    share: disabled
    shell: bash # left alone, it is zsh on macOS
    enabled_providers: [snapshot]
    permission: {edit: ask, bash: ask}
    agent: {title: {disable: true}}
    provider:
      snapshot:
        npm: "@ai-sdk/openai-compatible"
        options: {baseURL: "{{modelUrl}}/v1", apiKey: "{{modelKey}}"}
        models:
          "{{model}}":
            name: "{{model}}"
            limit: {context: 100000, output: 4096}
            modalities: {input: [text, image, pdf], output: [text]}

tools:
  read: {tool: read, arguments: {filePath: "{{path}}"}}
  write: {tool: write, arguments: {filePath: "{{path}}", content: "{{content}}"}}
  edit: {tool: edit, arguments: {filePath: "{{path}}", oldString: "{{old}}", newString: "{{new}}"}}
  shell: {tool: bash, arguments: {command: "{{command}}"}}

mcp: {toolName: "{{server}}_{{tool}}"}

sessionHeader: x-opencode-session-id
# It quotes the prompt, and is sent in the background.
omitUpdates: [available_commands_update]
scrub:
  date: "\\n  Today's date: (.+)\\n</env>"
  os: ['\n  Platform: (\w+)\n', 'Be aware: OS: (\w+), ']
  attachmentId: '^(?:prt|msg)_([0-9a-f]{12}[0-9A-Za-z]{14})$'
  savedResult: '/tool-output/tool_([0-9a-f]{12}[0-9A-Za-z]{14})\b'

known:
  - {rule: edit-keeps-bytes, subject: not UTF-8, why: An edit turns other bytes into U+FFFD.}
  - {rule: mcp-result-delivered, subject: resource_link, why: It drops such parts.}
  - {rule: mcp-result-delivered, subject: audio, why: It drops such parts.}
  - {rule: acp-capability, subject: fs.writeTextFile, why: It tells every client to write what it writes.}
  - {rule: acp-absolute-path, subject: tool_call_update, why: It repeats the model's relative path.}
  - {rule: acp-absolute-path, subject: tool_call, why: A load repeats the model's relative path.}
