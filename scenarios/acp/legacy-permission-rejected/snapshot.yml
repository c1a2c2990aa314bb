version: 1
profile: acp
recording: authored
composition: legacy
permission: read-only
workspace: {final: true}
