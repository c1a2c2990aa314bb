version: 1
profile: acp
recording: authored
composition: pwsh
platform: pwsh
permission: danger-full-access
workspace: {final: true}
