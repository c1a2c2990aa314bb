version: 1
profile: sdk
recording: authored
header:
  class: sdk
  pin: true
  systemPromptSource: acp/text-turn
  toolSchemasSource: acp/text-turn
