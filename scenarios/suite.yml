version: 1
compositions:
  # dsh's prompts are its makers' text, so only their hashes are committed.
  default:
    preset: dsh
    sidecars: digest
    setups:
      # Git keeps no modification times.
      age-files: ["{{python}}", -c, "import os; os.utime('old.txt', (1e9, 1e9))"]

  legacy: {preset: dsh-0.1, sidecars: digest}

  # Titles written by the model, and logs compressed as dsh ships them.
  titled:
    extends: default
    patch:
      session-title-llm: {disabled: false}
      session-persistence-jsonl: {config: {compression: null}}

  # The default model refuses images.
  vision:
    extends: default
    patch:
      acp: {config: {provider: deepseek-official, model: deepseek-flash}}

  pwsh:
    extends: default
    passEnv: [DOTNET_ROOT]
    env: {POWERSHELL_TELEMETRY_OPTOUT: "1", POWERSHELL_UPDATECHECK: "Off"}
    patch:
      bash-sandbox: {disabled: true}
      tool-bash: {disabled: true}
      pwsh-sandbox: {disabled: false}
      tool-pwsh: {disabled: false}
