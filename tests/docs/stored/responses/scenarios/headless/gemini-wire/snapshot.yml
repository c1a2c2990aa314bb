# Recorded from a scripted local server, so no model wrote these replies.
header:
  class: gemini-wire
  pin: true
input:
  task: gemini-wire gemini stream
profile: headless
recording: authored
version: 1
