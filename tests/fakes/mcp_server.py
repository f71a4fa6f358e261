"""A small MCP server of the handshake era. Run this file for stdio, or enter `FakeMcp` for streamable HTTP."""

import json
import os
import sys

TOOLS = {
    "add": {"a": {"type": "integer"}, "b": {"type": "integer"}},
    "notes.list": {},
    "notes_list": {},
    "whoami": {},
    "complain": {},
    "crash": {},
    "hang": {},
}
PAGE = 4


def respond(message):
    """The answer to one JSON-RPC message, or None."""
    method, params = message.get("method"), message.get("params") or {}
    if "id" not in message or params.get("name") == "hang":
        return None
    answer = {"jsonrpc": "2.0", "id": message["id"]}
    if method == "initialize":
        about = {"name": "fake", "version": "1"}
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
    elif method == "tools/list":
        start = int(params.get("cursor") or 0)
        tools = [{"name": name, "inputSchema": {"type": "object", "properties": TOOLS[name]}} for name in TOOLS]
        result = {"tools": tools[start : start + PAGE]}
        if start + PAGE < len(tools):
            result["nextCursor"] = str(start + PAGE)
    elif method == "tools/call":
        text = call(params["name"], params.get("arguments") or {})
        result = {"content": [{"type": "text", "text": text}], "isError": params["name"] == "complain"}
    else:
        return {**answer, "error": {"code": -32601, "message": "Method not found"}}
    return {**answer, "result": result}


def call(name, arguments):
    if name == "add":
        return f"the sum is {arguments['a'] + arguments['b']}"
    if name == "whoami":
        return f"pid={os.getpid()} cwd={os.getcwd()} variables={' '.join(sorted(os.environ))}"  # noqa: PTH109
    if name == "crash":
        sys.exit(3)
    return f"{name} was called"


if __name__ == "__main__":
    for line in sys.stdin:
        if reply := respond(json.loads(line)):
            print(json.dumps(reply), flush=True)
    sys.exit()

# Below the stdio loop, which then starts without them.
from aiohttp import web  # noqa: E402

from tests.fakes.server import Server  # noqa: E402


class FakeMcp(Server):
    """Serves `url + "/mcp"` to whoever holds `token`."""

    def __init__(self, token):
        super().__init__()
        self.token = token

    def routes(self):
        return [web.post("/mcp", self._post)]

    async def _post(self, request):
        if request.headers.get("Authorization") != f"Bearer {self.token}":
            return web.Response(status=401)
        reply = respond(await request.json())
        return web.json_response(reply) if reply else web.Response(status=202)
