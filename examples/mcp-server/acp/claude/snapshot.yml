version: 1
profile: acp
recording: authored
composition: claude
header: {class: default, pin: true}
