# DeepSeek Harness 0.1: the Chat Completions wire, session format v3.
preset: dsh
install: {pip: deepseek-harness-runtime-bin==0.1.5rc1}
upstream: {url: "https://api.deepseek.com"}
# This build cannot ask the model for a title, and logs no jobs.
sideCalls: {title: null}
idKeys: {jobId: null}
logVersion: 3

# As shipped, the web profile cannot load its agent presets. These rows give it the acp profile's tools.
patch:
  agent-presets: {disabled: true}
  tool-jobs: {disabled: false}
  tool-fs: {disabled: false}
  tool-fs-search: {disabled: false}
  agent-instructions: {disabled: false}
  skill-filesystem: {disabled: false}
  tool-skill: {disabled: false}
  command-goal: {disabled: false}
  compaction-basic: {disabled: false}
  command-compact: {disabled: false}
  tool-subagent-control: {disabled: false}
  tool-subagent-list-agents: {disabled: false}
  tool-subagent: {disabled: false}
  tool-subagent-fork: {disabled: false}
  workflow-worker-thread: {disabled: false}
  tool-workflow: {disabled: false}
  tool-result-pruner: {disabled: false}
  tool-todo: {disabled: false}
  tool-goal: {disabled: false}
  tool-ralph: {disabled: false}
  tool-web: {disabled: false}
