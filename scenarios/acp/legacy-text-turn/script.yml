- prompt: Name a prime number.
- reasoning: Two is the smallest.
  text: Two.
