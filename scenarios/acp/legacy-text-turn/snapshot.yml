version: 1
profile: acp
recording: authored
composition: legacy
header: {class: default, pin: true}
