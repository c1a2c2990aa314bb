version: 1
profile: web
recording: authored
platform: posix
header: {class: web}
