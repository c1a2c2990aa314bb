- step:
    op: promptAndWaitForAgentMessage
    text: Ask a helper for a river.
    waitForText: The helper chose the Nile.
- tool: subagent
  arguments: {description: river, prompt: "Name one river."}
- The helper is running.
- child:
    - prompt: Name one river.
    - The Nile.
- The helper chose the Nile.
- step: waitForTurnEnd
