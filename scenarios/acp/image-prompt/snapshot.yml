version: 1
profile: acp
recording: authored
composition: vision
header: {class: default, pin: true, toolSchemasSource: text-turn}
