version: 1
profile: acp
recording: authored
header: {class: default, pin: true}
