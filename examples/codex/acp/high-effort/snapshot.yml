version: 1
profile: acp
recording: authored
header: {class: high-effort, pin: true, systemPromptSource: text-turns, toolSchemasSource: text-turns}
