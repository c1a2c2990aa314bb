- prompt: Count slowly.
- text: partial
  hang: true
