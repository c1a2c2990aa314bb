compositions:
  default:
    clientCapabilities:
      elicitation:
        form: {}
    command:
    - '{{python}}'
    - -I
    - -S
    - -B
    - '{{suite}}/mcp_agent.py'
    copy:
      NOTES.md: NOTES.md
    env:
      OPENAI_API_KEY: '{{modelKey}}'
      OPENAI_BASE_URL: '{{modelUrl}}/v1'
    mcp:
      args:
        headless:
        - '{{mcpConfig}}'
    mcpServers:
      glossary:
        command:
        - '{{python}}'
        - -I
        - -S
        - -B
        - '{{suite}}/server.py'
      tracker:
        tools:
        - name: search
version: 1
