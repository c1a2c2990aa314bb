# Recorded from a scripted local server, so no model wrote these replies.
header:
  class: messages-wire
  pin: true
input:
  task: messages-wire messages stream
profile: headless
recording: authored
version: 1
