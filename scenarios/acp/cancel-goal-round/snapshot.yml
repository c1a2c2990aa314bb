version: 1
profile: acp
recording: authored
replay: {override: true}
