version: 1
profile: sdk
recording: authored
header:
  class: sdk-vision
  pin: true
  systemPromptSource: acp/image-prompt
  toolSchemasSource: acp/text-turn
input:
  attachments:
    - id: "sha256:97a3a410c9bca540512251c37ce63982edccbed54c6f2e1d06ec717b9f753e29"
      mediaType: image/png
      data: iVBORw0KGgoAAAANSUhEUgAAAAIAAAACCAIAAAD91JpzAAAAEElEQVR4nGP4z8AARAwQCgAf7gP9i18U1AAAAABJRU5ErkJggg==
