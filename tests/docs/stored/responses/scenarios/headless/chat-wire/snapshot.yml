# Recorded from a scripted local server, so no model wrote these replies.
header:
  class: chat-wire
  pin: true
input:
  task: chat-wire chat stream
profile: headless
recording: authored
version: 1
