version: 1
profile: acp
recording: authored
composition: opencode
header: {class: default, pin: true}
