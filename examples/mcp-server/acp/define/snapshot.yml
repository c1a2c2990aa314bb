version: 1
profile: acp
compositions: [claude, codex, dsh, gemini, opencode]
answers: allow
