- prompt: Make writing done.txt your goal.
- tool: create_goal
  arguments: {objective: "Write done.txt", max_goal_rounds: 2}
- The goal is set.
- tool: write
  arguments: {file_path: done.txt, content: "done\n"}
- tool: update_goal
  arguments: {goal_id: "{{id:1}}", revision: 1, action: complete}
- The goal is complete.
- step: {op: waitForFile, path: done.txt}
- step: {op: waitForGoalPhase, phase: complete}
- step: waitForTurnEnd
