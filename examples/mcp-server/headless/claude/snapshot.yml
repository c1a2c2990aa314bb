version: 1
profile: headless
recording: authored
composition: claude
header: {class: headless, pin: true}
