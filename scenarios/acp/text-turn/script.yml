- prompt: What is the capital of Japan?
- reasoning: ["The user wants ", "one city."]
  text: ["Tokyo ", "(東京)."]
  usage: {inputTokens: 120, outputTokens: 12}
