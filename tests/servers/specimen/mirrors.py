"""The headers that repeat a request's body in the stateless era."""

import base64
from email.message import Message

from faults import Json, broken
from session import META

NAMED = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}


def decoded(value: str) -> str | None:
    value = value.strip(" ")
    if not (value.startswith("=?base64?") and value.endswith("?=")):
        return value if value.isascii() else None
    if broken("http-header-forms-accepted"):
        return None
    try:
        return base64.b64decode(value[9:-2], validate=True).decode()
    except ValueError:
        return None


def agree(headers: Message, method: str, params: Json, meta: Json) -> bool:
    expected = {"MCP-Protocol-Version": meta.get(META + "protocolVersion"), "Mcp-Method": method}
    expected["Mcp-Name"] = params.get(NAMED.get(method, "taskId"))
    if (
        method == "tools/call"
        and params.get("name") == "route"
        and isinstance(params.get("arguments"), dict)
    ):
        expected["Mcp-Param-Region"] = params["arguments"].get("region")
    for name, value in expected.items():
        sent = headers.get(name)
        if not isinstance(value, str) or (sent is not None and decoded(sent) == value):
            continue
        is_unreadable = sent is not None and decoded(sent) is None
        fault = "required" if sent is None else "bad-encoding" if is_unreadable else "matches-body"
        if not broken(f"http-header-{fault}"):
            return False
    return True
