"""A server whose tools, and the one result that they all give, are in the JSON file that it is started with."""

import json
import sys
from pathlib import Path
from typing import Any

import text_tools

SCRIPT = json.loads(Path(sys.argv[1]).read_text())
usual_answer = text_tools.answer


def answer(method: str, params: Any, remark: str) -> dict[str, Any]:
    if method == "tools/list":
        return {"result": {"tools": SCRIPT["tools"]}}
    if method == "tools/call":
        return {"result": SCRIPT["result"]}
    return usual_answer(method, params, remark)


text_tools.answer = answer
text_tools.serve()
