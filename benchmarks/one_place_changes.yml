# Changes of one place each, with the true cause, which is written down before the change is first run.
# `title` lists the patterns that the first cause's title must hold to have told that cause.
# An `edit` is a file, the text that it has, and the text that it gets. `remove` is a file or a folder.

- suite: agent
  cause: The tool write_file is renamed.
  edit: [agent.py, '"name": "write_file"', '"name": "save_file"']
  title: [write_file, save_file]
- suite: agent
  cause: The permission options are in another order.
  edit: [agent.py, options=OPTIONS, "options=OPTIONS[::-1]"]
  title: [options, order]
- suite: agent
  cause: write_file words its result in another way.
  edit: [agent.py, 'f"Wrote {name}."', 'f"Saved {path.stat().st_size} bytes to {name}."']
  title: [write_file, Wrote, Saved]
- suite: agent
  cause: Files are written with CRLF.
  edit: [agent.py, '["content"].encode()', '["content"].replace("\n", "\r\n").encode()']
  title: [line, CRLF]
- suite: agent
  cause: Files lose their last line end.
  edit: [agent.py, '["content"].encode()', '["content"].strip().encode()']
  title: [line end|newline]
- suite: agent
  cause: The agent no longer asks for permission.
  edit: [agent.py, "elif not self.is_allowed(call_id):", "elif False:"]
  title: [write_file, permission]
- suite: agent
  cause: The agent takes a refusal for consent.
  edit: [agent.py, '.get("optionId") == "allow"', '.get("optionId")']
  title: [write_file, denied|refus]
- suite: agent
  cause: The system prompt has another word.
  edit: [agent.py, Answer briefly, Answer tersely]
  title: [system prompt, briefly, tersely]
- suite: agent
  cause: The system prompt has lost a sentence.
  edit: [agent.py, " Give paths relative to it.", ""]
  title: [system prompt, Give paths]
- suite: agent
  cause: The agent calls another model.
  edit: [agent.py, gpt-4.1-mini, gpt-4.1-nano]
  title: [model, nano]
- suite: agent
  cause: write_file has a new parameter.
  edit: [agent.py, '"content": {"type": "string"}}', '"content": {"type": "string"}, "append": {"type": "boolean"}}']
  title: [write_file, append]
- suite: agent
  cause: A reply with no call is not sent back to the model.
  edit: [agent.py, "if text or calls:", "if calls:"]
  title: [reply, sent|sends]
- suite: agent
  cause: The editor is shown another title for a call.
  edit: [agent.py, 'f"Write {name}"', 'f"Edit {name}"']
  title: [title, Write, Edit]
- suite: agent
  cause: A call is never reported as ended.
  edit: [agent.py, 'self.update("tool_call_update", toolCallId=call_id, status=status)', pass]
  title: [call, end|update|finish]
- suite: agent
  cause: A cancelled turn ends as if it were complete.
  edit: [agent.py, '"stopReason": "cancelled"', '"stopReason": "end_turn"']
  title: [cancel, end_turn]

- suite: server
  cause: The tool search_nodes is renamed.
  edit: [server.mjs, 'registerTool("search_nodes"', 'registerTool("find_nodes"']
  title: [search_nodes, find_nodes]
- suite: server
  cause: The parameter query is renamed.
  edit: [server.mjs, "query: z.string()", "text: z.string()"]
  title: [search_nodes, query, text]
- suite: server
  cause: create_entities has another description.
  edit: [server.mjs, Create multiple new entities, Create several new entities]
  title: [create_entities, description, several]
- suite: server
  cause: add_observations words an error in another way.
  edit: [server.mjs, "} not found`", "} does not exist`"]
  title: [add_observations, does not exist]
- suite: server
  cause: The search no longer ignores case in names.
  edit: [server.mjs, "e.name.toLowerCase().includes", "e.name.includes"]
  title: [search_nodes, result]
- suite: server
  cause: create_entities no longer saves.
  edit: [server.mjs, "graph.entities.push(...newEntities);", ""]
  title: [search_nodes, result]
- suite: server
  cause: open_nodes is gone.
  edit: [server.mjs, 'server.registerTool("open_nodes"', 'void ("open_nodes"']
  title: [open_nodes, gone]

- suite: plugin
  cause: The hook no longer blocks --no-verify.
  edit: [plugin/scripts/hooks/block-no-verify.js, "if (hasNoVerifyFlag(input, gitCommand, offset))", "if (false)"]
  title: [hook, block]
- suite: plugin
  cause: The hook gives another reason.
  edit: [plugin/scripts/hooks/block-no-verify.js, flag is not allowed, flag is forbidden]
  title: [hook, forbidden]
- suite: plugin
  cause: The skill enterprise-agent-ops is deleted.
  remove: plugin/skills/enterprise-agent-ops
  title: [skill, enterprise-agent-ops]
- suite: plugin
  cause: A line of the command model-route has changed.
  edit: [plugin/commands/model-route.md, "- confidence level", "- expected cost"]
  title: [model-route, expected cost]
- suite: plugin
  cause: The hook is matched to another tool, so it does not run.
  edit: [plugin/hooks/hooks.json, '"Bash"', '"Shell"']
  title: [PreToolUse, hook]
- suite: plugin-all
  cause: The skill ai-first-engineering, which no scenario uses, is deleted.
  remove: plugin/skills/ai-first-engineering
  title: [skill, ai-first-engineering]
- suite: plugin-all
  cause: The subagent harness-optimizer is given the tool Write.
  edit: [plugin/agents/harness-optimizer.md, '"Edit"]', '"Edit", "Write"]']
  title: [harness-optimizer|subagent, Write]
- suite: plugin-all
  cause: The hook no longer blocks --no-verify.
  edit: [plugin/scripts/hooks/block-no-verify.js, "if (hasNoVerifyFlag(input, gitCommand, offset))", "if (false)"]
  title: [hook, block]

- suite: agent
  cause: The agent sends a temperature.
  edit: [agent.py, '"stream": True,', '"stream": True, "temperature": 0.2,']
  title: [temperature]
- suite: agent
  cause: The words of a failed turn's error have changed.
  edit: [agent.py, "The turn failed: ", "The model could not be reached: "]
  title: [error, could not be reached]
- suite: agent
  cause: The agent no longer makes the folders of a new file.
  edit: [agent.py, "path.parent.mkdir(parents=True, exist_ok=True)", pass]
  title: [write_file, fail|No such|FileNotFound]
- suite: agent
  cause: The client is shown the reply in capitals.
  edit: [agent.py, '"text": delta["content"]}', '"text": delta["content"].upper()}']
  title: [reply|said, client]
- suite: agent
  cause: Each prompt gets a prefix.
  edit: [agent.py, '"role": "user", "content": text', '"role": "user", "content": "Task: " + text']
  title: [prompt, "Task:"]
- suite: agent
  cause: The agent says that it takes images.
  edit: [agent.py, '"agentCapabilities": {}', '"agentCapabilities": {"promptCapabilities": {"image": True}}']
  title: [promptCapabilities|image, initialize]
- suite: agent
  cause: Files are written into a folder out/.
  edit: [agent.py, "(self.cwd / name).resolve()", '(self.cwd / "out" / Path(name).name).resolve()']
  title: [out/|write]
- suite: server
  cause: create_entities answers with compact JSON.
  edit:
    - server.mjs
    - "JSON.stringify(result, null, 2) }],\n        structuredContent: { entities"
    - "JSON.stringify(result) }],\n        structuredContent: { entities"
  title: [create_entities, spacing]
- suite: server
  cause: search_nodes has a new required parameter.
  edit: [server.mjs, "query: z.string()", "limit: z.number(), query: z.string()"]
  title: [search_nodes, limit]
- suite: server
  cause: add_observations makes an unknown entity in place of failing.
  edit: [server.mjs, 'throw new Error(`Entity with name ${o.entityName} not found`);', "return {entityName: o.entityName, addedObservations: []};"]
  title: [add_observations, succe|error|not found]
- suite: plugin
  cause: The subagent harness-optimizer is deleted.
  remove: plugin/agents/harness-optimizer.md
  title: [harness-optimizer, gone]
- suite: plugin
  cause: The hook blocks every command.
  edit: [plugin/scripts/hooks/block-no-verify.js, "if (result.blocked) {\n      process", "if (command) {\n      process"]
  title: [hook, now blocks]
- suite: plugin-digest
  cause: The skill enterprise-agent-ops is deleted.
  remove: plugin/skills/enterprise-agent-ops
  title: [skill, enterprise-agent-ops]
- suite: plugin-digest
  cause: The description of the skill ai-first-engineering has another word.
  edit: [plugin/skills/ai-first-engineering/SKILL.md, "description: Engineering operating model", "description: Engineering playbook"]
  title: [ai-first-engineering, playbook]
- suite: plugin-all
  cause: A line of the subagent's instructions has changed.
  edit: [plugin/agents/harness-optimizer.md, Identify top 3, Identify top 5]
  title: [subagent, "5"]

- suite: agent
  cause: write_file's content is no longer required.
  edit: [agent.py, '"required": ["path", "content"]', '"required": ["path"]']
  title: [write_file, required, content]
- suite: agent
  cause: The model is told of a refusal in other words.
  edit: [agent.py, The user refused., Permission was denied.]
  title: [write_file, Permission was denied]
- suite: agent
  cause: The client is offered a third option.
  edit: [agent.py, 'OPTIONS = [', 'OPTIONS = [{"optionId": "always", "name": "Always", "kind": "allow_always"},']
  title: [option, always]
- suite: agent
  cause: The system prompt names the home folder in place of the workspace.
  edit: [agent.py, "format(cwd=self.cwd)", "format(cwd=Path.home())"]
  title: [system prompt, home]
- suite: agent
  cause: The agent sends a header of its own.
  edit: [agent.py, '"Content-Type": "application/json"}', '"Content-Type": "application/json", "X-Team": "docs"}']
  title: [x-team]
- suite: agent
  cause: The history is forgotten at each prompt.
  edit: [agent.py, 'self.history.append({"role": "user", "content": text})', 'self.history = [{"role": "user", "content": text}]']
  title: [earlier|history, no longer|lost|gone]
- suite: server
  cause: The server has instructions.
  edit: [server.mjs, "version: \"0.6.3\",\n}", "version: \"0.6.3\",\n}, {instructions: \"Search before you add.\"}"]
  title: [instructions, memory]
- suite: server
  cause: create_entities is marked as read-only.
  edit:
    - server.mjs
    - "entities: z.array(EntitySchema)\n    },\n    annotations: {\n        readOnlyHint: false"
    - "entities: z.array(EntitySchema)\n    },\n    annotations: {\n        readOnlyHint: true"
  title: [create_entities, readOnlyHint]
- suite: plugin
  cause: The command model-route is deleted.
  remove: plugin/commands/model-route.md
  title: [model-route, gone]
- suite: plugin-digest
  cause: A line of the skill enterprise-agent-ops has changed.
  edit: [plugin/skills/enterprise-agent-ops/SKILL.md, immutable deployment, signed deployment]
  title: [skill|enterprise-agent-ops, signed]
