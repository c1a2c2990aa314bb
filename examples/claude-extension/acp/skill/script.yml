- prompt: Write the release notes.
- tool: Skill
  arguments: {skill: release-notes}
- Nothing breaks in this release.
