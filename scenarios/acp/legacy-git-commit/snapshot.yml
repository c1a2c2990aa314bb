version: 1
profile: acp
recording: authored
composition: legacy
platform: posix
permission: danger-full-access
workspace: {final: true, setup: git}
