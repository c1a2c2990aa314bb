# A hook, a skill and a CLAUDE.md, tested inside Claude Code. `project/` stands for your repository.
version: 1
compositions:
  default:
    preset: claude
    evidence: extension
    copy:
      CLAUDE.md: project/CLAUDE.md
      .claude: project/.claude
