- prompt: Ask two helpers at once.
- calls:
    - tool: subagent
      arguments: {description: fruit, prompt: "Name one fruit."}
    - tool: subagent
      arguments: {description: metal, prompt: "Name one metal."}
- Both are running.
- role: 2
  child:
    - prompt: Name one metal.
    - Tin.
- The metal is tin.
- role: 1
  child:
    - prompt: Name one fruit.
    - Pear.
- The fruit is a pear.
- step: {op: waitForSubagentTurnEnd, child: 1}
- step: {op: waitForSubagentTurnEnd, child: 2}
- step: waitForTurnEnd
