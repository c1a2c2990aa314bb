version: 1
profile: web
recording: authored
platform: posix
header: {class: web}
session: {source: ../provider-error/session.v4.jsonl}
