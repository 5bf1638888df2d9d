"""Envelopes and the lifecycle, in both eras."""

import json
import os
from collections.abc import Callable
from typing import Any

import features
import tools
import utilities
from faults import Json, Refusal, Silence, broken, has, need
from session import META, Call, Send, Session

HANDSHAKE = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]
STATELESS = "2026-07-28"
INFO = {"name": "specimen", "version": "1"}


def error(id: Any, code: int, message: str) -> Json:
    return {"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}


def refuse_constant(name: str) -> None:
    raise ValueError(name)


class Server:
    def __init__(self, speaks: list[str]) -> None:
        self.handshakes = [version for version in speaks if version != STATELESS]
        self.is_stateless = STATELESS in speaks

    def receive(self, frame: bytes, session: Session, send: Send) -> None:
        try:
            message = json.loads(frame.decode(), parse_constant=refuse_constant)
        except (ValueError, RecursionError):
            if not broken("silent-malformed-json"):
                send(error(None, -32700, "not JSON"))
            return
        if isinstance(message, list) and message and session.version == "2025-03-26":
            for member in [] if broken("rpc-batch-received") else message:
                self.handle(member, session, send)
        elif not (isinstance(message, list) and broken("silent-batch")):
            self.handle(message, session, send)

    def handle(self, message: Any, session: Session, send: Send) -> None:
        if not isinstance(message, dict):
            return send(error(None, -32600, "not an object"))
        id, method = message.get("id"), message.get("method")
        if "method" not in message and ("result" in message or "error" in message):
            if isinstance(id, str) and id in session.waiting:
                call, proceed = session.waiting.pop(id)
                result = message.get("result")
                self.answer(
                    "tools/call", call, lambda: proceed(result if isinstance(result, dict) else {})
                )
            elif broken("silent-unsolicited-response") and id != tools.pings:
                send(error(None, -32600, "a response to nothing"))
            return None
        is_usable = type(id) in (str, int) or (id == 1.5 and broken("silent-bad-request-id"))
        is_current = message.get("jsonrpc") == "2.0" or broken("silent-invalid-envelope")
        if not is_current or not isinstance(method, str):
            return send(error(id if is_usable else None, -32600, "not a request"))
        if "id" not in message:
            return self.notice(method, message.get("params"), session, send)
        if not is_usable or (session.version and repr(id) in session.ids):
            return send(error(None, -32600, "bad or reused id"))
        if len(message) > 4 and broken("silent-json-corners"):
            return None
        session.ids.add(repr(id))
        call = Call(id, message.get("params", {}), session.version or "", session, send)
        return self.answer(method, call, lambda: self.serve(method, call))

    def notice(self, method: str, params: Any, session: Session, send: Send) -> None:
        if method == "notifications/cancelled" and isinstance(params, dict):
            utilities.cancel(params.get("requestId"))
        if method == "notifications/initialized":
            session.is_ready = session.version is not None
        elif broken("rpc-notification-unanswered"):
            send(error(None, -32601, "unknown notification"))

    def answer(self, method: str, call: Call, work: Callable[[], Json]) -> None:
        reply: Json = {"jsonrpc": "2.0", "id": call.id}
        try:
            reply["result"] = work()
        except Refusal as refusal:
            reply["error"] = refusal.error
        except Silence:
            return
        if broken("rpc-id-echo") and call.id == "1":
            reply["id"] = 1
        if broken("rpc-unreadable-id") and method == "shakedown-invented":
            reply["id"] = None
        if broken("rpc-envelope-valid") and method == "prompts/list":
            reply["jsonrpc"] = "1.0"
        if broken("rpc-error-shape") and method == "resources/read" and "error" in reply:
            reply["error"]["message"] = None
        is_batched = broken("rpc-no-batch-sent") and method == "resources/list"
        call.send([reply] if is_batched else reply)
        call.afterwards()
        if broken("rpc-no-stray-response") and method == "prompts/get":
            call.send(reply)

    def serve(self, method: str, call: Call) -> Json:
        need(isinstance(call.params, dict), "params must be an object")
        meta = call.params.get("_meta", {})
        need(isinstance(meta, dict), "_meta must be an object")
        if self.is_stateless and (META + "protocolVersion" in meta or not self.handshakes):
            return self.serve_stateless(method, call, meta)
        if method == "server/discover" and broken("exits-on-probe"):
            os._exit(1)
        if method == "server/discover" and broken("ignores-probe"):
            raise Silence
        if method == "initialize":
            return self.initialize(call)
        if method == "ping":
            if broken("ping-empty-result"):
                raise Refusal(-32601, "no ping here")
            return {}
        if not call.session.is_ready and not broken("silent-before-initialize"):
            raise Refusal(-32600, "initialize first")
        return features.serve(method, call)

    def initialize(self, call: Call) -> Json:
        if call.session.version and not broken("silent-repeat-initialize"):
            raise Refusal(-32600, "already initialized")
        offered, client = call.params.get("protocolVersion"), call.params.get("clientInfo")
        need(isinstance(offered, str) and isinstance(client, dict), "bad initialize")
        need(isinstance(call.params.get("capabilities"), dict), "no capabilities")
        need(all(isinstance(client.get(key), str) for key in INFO), "bad clientInfo")
        version = offered if offered in self.handshakes else self.handshakes[-1]
        if offered not in HANDSHAKE and broken("init-fallback-latest"):
            version = self.handshakes[0]
        if offered == self.handshakes[0] and broken("init-version-echo"):
            version = self.handshakes[-1]
        call.session.version, call.session.capabilities = version, call.params["capabilities"]
        if broken("init-no-early-requests"):
            call.send({"jsonrpc": "2.0", "id": "early", "method": "roots/list"})
        return {
            "protocolVersion": offered if broken("init-version-fallback") else version,
            "capabilities": features.capabilities(version),
            "serverInfo": {"name": "specimen"} if broken("init-result") else INFO,
        }

    def serve_stateless(self, method: str, call: Call, meta: Json) -> Json:
        version = meta.get(META + "protocolVersion")
        if method == "initialize" and broken("initialize-names-versions"):
            raise Refusal(-32601, "no such method")
        need(isinstance(version, str), f"_meta must name a version: {STATELESS}")
        capabilities = meta.get(META + "clientCapabilities")
        need(isinstance(capabilities, dict) or broken("meta-required-keys"), "no capabilities")
        need(META + "clientInfo" in meta or not broken("meta-client-info-optional"), "who?")
        if version != STATELESS and not broken("version-unsupported"):
            data = {"supported": [STATELESS], "requested": version}
            raise Refusal(-32022, "unsupported version", data)
        call.version = STATELESS
        if has("utilities"):
            utilities.check_level(meta.get(META + "logLevel", "debug"))
        if method == "server/discover":
            call.session.has_discovered = True
            result = {"supportedVersions": [STATELESS]} | features.cache_hints(call)
            result["capabilities"] = features.capabilities(STATELESS)
            result["instructions"] = 0 if broken("discover-implemented") else ""
        else:
            need(call.session.has_discovered or not broken("stateless-no-carry-over"), "discover")
            result = features.serve(method, call)
        if not broken("result-type-valid"):
            result.setdefault("resultType", "complete")
        if not broken("result-server-info"):
            result.setdefault("_meta", {})[META + "serverInfo"] = INFO
        return result
