"""An MCP server that lists what the JSON file in its argument holds, and says "Done." to a call."""

import json
import sys
from pathlib import Path


def main() -> None:
    published = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    results = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "leaderboard", "version": "1"},
            "instructions": published["instructions"],
        },
        "tools/list": {"tools": published["tools"]},
        "tools/call": {"content": [{"type": "text", "text": "Done."}]},
    }
    for line in sys.stdin:
        request = json.loads(line)
        if "id" in request:
            result = results.get(request["method"], {})
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)


if __name__ == "__main__":
    main()
