- prompt: Go
- {tool: "mcp:glossary/define", arguments: {word: pin}}
- {tool: "mcp:tracker/search", returns: One issue.}
- tool: client
  arguments: {method: elicitation/create, params: {mode: form, message: "Go on?", requestedSchema: {type: object, properties: {}}}}
- elicitation: decline
- Done
- step: resumeSession
- step: closeSession
