- prompt: Make writing done.txt your goal.
- tool: create_goal
  arguments: {objective: "Write done.txt", max_goal_rounds: 2}
- The goal is set.
# The agent starts the next turn by itself.
- step: {op: waitForTurnStart, minimumTurn: 2}
- {text: partial, hang: true}
- step: {op: waitForEventAfterTurnEnd, type: goal/change}
