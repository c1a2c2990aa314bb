version: 1
profile: acp
recording: authored
platform: posix
permission: danger-full-access
workspace: {setup: age-files, parent: outside-temp}
