version: 1
profile: headless
recording: authored
header: {class: headless, pin: true}
