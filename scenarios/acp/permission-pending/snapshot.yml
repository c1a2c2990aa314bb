version: 1
profile: acp
recording: authored
permission: read-only
workspace: {final: true}
