# A plugin's hook, command, skill and subagent, tested inside Claude Code.
version: 1
compositions:
  default:
    preset: claude
    evidence: extension
    plugins: [plugin]
