compositions:
  default:
    allow:
      ports:
      - 5432
      read:
      - /usr
      write: []
    command:
    - '{{python}}'
    - -I
    - -S
    - '{{suite}}/agent.py'
    confine: auto
    env:
      OPENAI_API_KEY: '{{modelKey}}'
      OPENAI_BASE_URL: '{{modelUrl}}/v1'
version: 1
