version: 1
profile: acp
recording: authored
header: {class: model-switch, pin: true, changes: 1, promptChanges: 1}
