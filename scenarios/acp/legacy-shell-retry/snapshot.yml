version: 1
profile: acp
recording: authored
composition: legacy
permission: danger-full-access
