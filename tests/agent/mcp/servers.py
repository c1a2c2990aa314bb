"""What the tests of MCP servers share."""

PYTHON = ["{{python}}", "-I", "-S", "-B"]
CLIENT = {"command": [*PYTHON, "{{suite}}/mcp_agent.py"], "mcp": {"args": {"headless": ["{{mcpConfig}}"]}}}
GLOSSARY = {"glossary": {"command": [*PYTHON, "{{suite}}/server.py"]}}
DEFINE = """
    - prompt: Go
    - {tool: "mcp:glossary/define", arguments: {word: pin}}
    - Done
"""


def stored(suite, name="one", script=DEFINE, **more):
    folder = suite.tell(name, script, **more)
    suite.run("refresh").passed()
    return folder
