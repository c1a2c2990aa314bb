version: 1
profile: acp
recording: authored
composition: titled
header:
  class: default
  pin: true
  systemPromptSource: text-turn
  toolSchemasSource: text-turn
