"""A program: `web_server.py PORT [URL]` is an MCP server over HTTP. With a URL, it sends callers there."""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

RESULTS = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "web"}},
    "tools/list": {"tools": []},
}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
        body = json.dumps({"jsonrpc": "2.0", "id": asked.get("id"), "result": RESULTS.get(asked["method"])})
        elsewhere = sys.argv[2:] and self.path == "/mcp"
        self.send_response(307 if elsewhere else 200 if "id" in asked else 202)
        self.send_header("location", "".join(sys.argv[2:]))
        self.end_headers()
        self.wfile.write(body.encode() if "id" in asked else b"")


HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
