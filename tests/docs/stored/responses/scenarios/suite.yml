compositions:
  default:
    args:
      headless:
      - '{{task}}'
    command:
    - '{{python}}'
    - -I
    - -S
    - '{{suite}}/agent.py'
    env:
      MODEL_KEY: '{{modelKey}}'
      MODEL_URL: '{{modelUrl}}'
      NOTES: '{{tmp}}'
version: 1
