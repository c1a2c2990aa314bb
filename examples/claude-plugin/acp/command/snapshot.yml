version: 1
profile: acp
recording: authored
answers: allow
