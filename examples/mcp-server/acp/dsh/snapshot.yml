version: 1
profile: acp
recording: authored
composition: dsh
header: {class: default, pin: true}
