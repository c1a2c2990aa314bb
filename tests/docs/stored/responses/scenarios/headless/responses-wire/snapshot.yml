# Recorded from a scripted local server, so no model wrote these replies.
header:
  class: responses-wire
  pin: true
input:
  task: responses-wire responses stream
profile: headless
recording: authored
version: 1
