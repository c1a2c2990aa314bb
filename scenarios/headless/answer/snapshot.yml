version: 1
profile: headless
recording: authored
header:
  class: headless
  pin: true
  systemPromptSource: acp/image-prompt
  toolSchemasSource: acp/text-turn
