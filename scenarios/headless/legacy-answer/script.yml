- prompt: "-n is which flag of echo?"
- reasoning: It drops the newline.
  text: No newline.
