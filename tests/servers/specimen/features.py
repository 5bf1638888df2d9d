"""Lists, resources and prompts."""

import os
from collections.abc import Callable

import asks
import tasks
import tools
import utilities
from faults import Json, Refusal, broken, has, need
from session import Call

RESOURCES = ["memo://first", "memo://second"]
reads_of_page_two = 0


def capabilities(version: str) -> Json:
    declared: Json = {"tools": {"listChanged": True}, "resources": {}, "prompts": {}}
    if broken("cap-served-declared"):
        del declared["prompts"]
    if version >= "2026":
        name = "unprefixed" if broken("extension-id-format") else "invalid.specimen/extra"
        declared["extensions"] = {name: {}} | ({tasks.EXTENSION: {}} if has("tasks") else {})
    if has("utilities"):
        declared |= {"completions": {}, "resources": {"subscribe": True}}
        declared |= {} if broken("log-capability") else {"logging": {}}
    if has("tasks") and (version == "2025-11-25" or broken("taskx-old-surface-gone")):
        declared["tasks"] = {"list": {}, "cancel": {}, "requests": {"tools": {"call": {}}}}
    if broken("tool-embedded-needs-resources"):
        del declared["resources"]
    return declared


def cache_hints(call: Call) -> Json:
    is_owed = call.is_stateless and not broken("cache-hints-present")
    return {"ttlMs": 0, "cacheScope": "private"} if is_owed else {}


def serve(method: str, call: Call) -> Json:
    handler = handlers(call).get(method)
    if handler is None:
        raise Refusal(-32602 if broken("rpc-unknown-method") else -32601, "no such method")
    return handler(call)


def single_page(call: Call, **items: list[Json]) -> Json:
    need(call.params.get("cursor") is None, "unknown cursor")
    return items | cache_hints(call)


def call_tool(call: Call) -> Json:
    outcome = tools.call_tool(call)
    return outcome if isinstance(outcome, dict) else asks.converse(call, outcome)


def list_tools(call: Call) -> Json:
    return single_page(call, tools=tools.listings(call))


def list_resources(call: Call) -> Json:
    global reads_of_page_two
    cursor = call.params.get("cursor")
    need(cursor in (None, "two") or broken("page-invalid-cursor"), "unknown cursor")
    resource: Json = {"uri": RESOURCES[cursor == "two"], "name": "latin"}
    resource["annotations"] = {"priority": 2 if broken("annotations-range") else 1}
    resource["icons"] = [
        {
            "src": "file:///a.png" if broken("icon-usable") else "data:,",
            "sizes": "any" if broken("icon-shape") else ["any"],
        }
    ]
    resource["_meta"] = {"_hidden" if broken("meta-key-format") else "invalid.specimen/key": 1}
    page = {"resources": [resource]} | cache_hints(call)
    if cursor == "two" and broken("cache-scope-uniform"):
        page["cacheScope"] = "public"
    if cursor == "two" and broken("page-cursor-stable"):
        reads_of_page_two += 1
        resource["uri"] += str(reads_of_page_two)
    if cursor != "two" or broken("page-walk-ends"):
        page["nextCursor"] = "two"
    return page


def list_templates(call: Call) -> Json:
    template = {
        "uriTemplate": "memo://number/{n" + ("" if broken("resource-uri-valid") else "}"),
        "name": "number",
    }
    template["description"] = None if broken("rpc-message-schema") else "A number."
    return single_page(call, resourceTemplates=[template])


def read_resource(call: Call) -> Json:
    uri = call.params.get("uri")
    if not isinstance(uri, str):
        raise Refusal(-32603 if broken("rpc-invalid-params") else -32602, "uri must be a string")
    number = uri.removeprefix("memo://number/")
    is_number = number != uri and number.isascii() and number.isdigit()
    if uri == "a" and broken("resource-uri-checked"):
        return {"contents": []} | cache_hints(call)
    if "invented" in uri and broken("resource-not-found"):
        raise Refusal(-32603, "no such resource")
    if not is_number and (uri not in RESOURCES or broken("silent-catalogue")):
        is_old = not call.is_stateless or broken("error-code-reserved")
        is_private = broken("error-code-legacy-range") and uri.startswith("memo")
        code = -32001 if is_private else -32002 if is_old else -32602
        raise Refusal(code, "no such resource")
    content = {"blob": "not Base64!"} if broken("resource-contents-shape") else {"text": "memo"}
    return {"contents": [{"uri": uri} | content]} | cache_hints(call)


def list_prompts(call: Call) -> Json:
    if broken("cap-declared-served"):
        raise Refusal(-32601, "no such method")
    if broken("mrtr-allowed-methods") and call.params.get("cursor") == "":
        return {"resultType": "input_required", "requestState": "again"}
    prompts = [{"name": "thank", "arguments": [{"name": "whom", "required": True}]}]
    if broken("stateless-list-stable"):
        prompts.append({"name": os.urandom(4).hex()})
    return single_page(call, prompts=prompts)


def get_prompt(call: Call) -> Json:
    name, arguments = call.params.get("name"), call.params.get("arguments", {})
    need(isinstance(name, str) and isinstance(arguments, dict), "bad params")
    if name != "thank":
        raise Refusal(-32603 if broken("prompt-unknown-name") else -32602, "no such prompt")
    need("whom" in arguments or broken("prompt-missing-argument"), "whom is required")
    role = "system" if broken("prompt-message-shape") else "user"
    return {"messages": [{"role": role, "content": {"type": "text", "text": "Thanks."}}]}


def handlers(call: Call) -> dict[str, Callable[[Call], Json]]:
    served = {
        "tools/list": list_tools,
        "tools/call": call_tool,
        "prompts/list": list_prompts,
        "prompts/get": get_prompt,
    }
    if not broken("tool-embedded-needs-resources"):
        served |= {"resources/list": list_resources, "resources/read": read_resource}
        served["resources/templates/list"] = list_templates
    if call.is_stateless:
        served["subscriptions/listen"] = utilities.listen
    if has("utilities"):
        served["completion/complete"] = utilities.complete
    if has("utilities") and not call.is_stateless:
        served |= {
            "logging/setLevel": utilities.set_level,
            "resources/subscribe": utilities.subscribe,
        }
        served["resources/unsubscribe"] = utilities.unsubscribe
    if has("tasks"):
        served |= {"tasks/get": tasks.get, "tasks/cancel": tasks.cancel}
        old = {"tasks/result": tasks.result, "tasks/list": tasks.list_all}
        served |= {"tasks/update": tasks.update} if call.is_stateless else old
    return served
