version: 1
profile: headless
recording: authored
composition: legacy
header: {class: headless, pin: true, toolSchemasSource: acp/legacy-text-turn}
