version: 1
profile: acp
recording: authored
permission: danger-full-access
