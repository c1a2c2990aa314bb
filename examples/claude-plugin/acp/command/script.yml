- prompt: /release:prepare 2.0
- {tool: Skill, arguments: {skill: "release:changelog"}}
- tool: Agent
  arguments: {subagent_type: "release:proofreader", description: Proofread, prompt: Read it., run_in_background: false}
- child:
    - It is clear.
- The changelog is ready.
