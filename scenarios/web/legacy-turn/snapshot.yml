version: 1
profile: web
recording: authored
composition: legacy
header: {class: web, pin: true}
