profile: acp
version: 1
