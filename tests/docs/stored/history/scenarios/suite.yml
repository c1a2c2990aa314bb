compositions:
  default:
    command:
    - '{{python}}'
    - -I
    - -S
    - '{{suite}}/agent.py'
    env:
      OPENAI_API_KEY: '{{modelKey}}'
      OPENAI_BASE_URL: '{{modelUrl}}/v1'
version: 1
