"""Bearer tokens and the metadata around them, with `--with oauth`."""

from faults import Json, broken

RESOURCE_PATH = "/.well-known/oauth-protected-resource/mcp"


def challenge(origin: str, **parameters: str) -> dict[str, str]:
    if not broken("auth-challenge-metadata"):
        parameters["resource_metadata"] = origin + RESOURCE_PATH
    if not broken("auth-challenge-scope") or "error" in parameters:
        parameters["scope"] = "read offline_access" if broken("auth-no-offline-access") else "read"
    listed = ", ".join(f'{name}="{value}"' for name, value in parameters.items())
    return {"WWW-Authenticate": f"Bearer {listed}"}


def refusal(origin: str, given: str | None, has_session: bool) -> tuple[int, dict[str, str]] | None:
    if given == "Bearer weak-token" and not broken("auth-insufficient-scope"):
        return 403, challenge(origin, error="insufficient_scope")
    if given not in (None, "Bearer good-token") and broken("bad-token-400"):
        return 400, {}
    is_accepted = {
        "Bearer good-token": True,
        "Bearer foreign-token": broken("auth-audience"),
        "Bearer weak-token": False,
        None: has_session and broken("auth-missing-401"),
    }.get(given, broken("auth-invalid-401"))
    return None if is_accepted else (401, challenge(origin))


def document(origin: str, path: str) -> Json | None:
    if path == RESOURCE_PATH and not broken("auth-metadata-discoverable"):
        resource = origin + ("/other" if broken("auth-metadata-content") else "/mcp")
        return {
            "resource": resource,
            "authorization_servers": [origin + "/login"],
            "scopes_supported": ["read"],
        }
    if path == "/.well-known/oauth-authorization-server/login":
        return {
            "issuer": origin + ("/other" if broken("auth-server-metadata") else "/login"),
            "token_endpoint": "https://login.invalid/token",
            "code_challenge_methods_supported": ["S256"],
            "client_id_metadata_document_supported": not broken("auth-client-id-documents"),
        }
    return None
