- prompt: "--help me name a planet"
- reasoning: Any planet will do.
  text: Mars.
