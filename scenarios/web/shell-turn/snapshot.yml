version: 1
profile: web
recording: authored
platform: posix
permission: danger-full-access
header: {class: web, pin: true}
