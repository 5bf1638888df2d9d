//! Rules on authorization, for a server that uses OAuth.

use crate::protocol::revision::Revision::{Jun2025, Mar2025, Nov2025};

rules! {
    AUTH_MISSING_401 = "auth-missing-401", Must, Protocol, Span::since(Mar2025),
        "A protected request with no token gets 401, also inside a session.",
        "Clients never start to sign in, or a session id alone gives access.",
        "Check the token on every request, and answer 401.",
        is NeverHarmless;
    AUTH_INVALID_401 = "auth-invalid-401", Must, Protocol, Span::since(Mar2025),
        "An invented token gets 401.",
        "Anyone can get in, or clients never renew an expired token.",
        "Verify the token, and answer 401 if that fails.",
        is NeverHarmless;
    AUTH_AUDIENCE = "auth-audience", Must, Protocol, Span::since(Jun2025),
        "A token for another resource gets 401.",
        "A token that was given to another service opens this one.",
        "Check that the token's audience is this server.",
        is NeverHarmless;
    AUTH_CHALLENGE_METADATA = "auth-challenge-metadata", Must, Protocol, Span::only(Jun2025),
        "A 401 names the server's metadata in WWW-Authenticate.",
        "Clients of this revision cannot find the authorization server.",
        "Add resource_metadata to the Bearer challenge.",
        is NeverHarmless;
    AUTH_METADATA_DISCOVERABLE = "auth-metadata-discoverable", Must, Protocol, Span::since(Nov2025),
        "The server's metadata is where its challenge says, or at a well-known URL.",
        "Clients cannot find the authorization server.",
        "Serve /.well-known/oauth-protected-resource, with no authorization.",
        is Declared & NeverHarmless;
    AUTH_METADATA_CONTENT = "auth-metadata-content", Must, Protocol, Span::since(Jun2025),
        "The metadata names this server as its resource, and an authorization server.",
        "Clients refuse the document, or ask for a token for something else.",
        "Set resource to the endpoint's URL, and fill authorization_servers.",
        is Declared & NeverHarmless;
    AUTH_CHALLENGE_SCOPE = "auth-challenge-scope", Should, Protocol, Span::since(Nov2025),
        "A 401 says which scopes are needed.",
        "Clients ask the user for every scope that there is.",
        "Add scope to the Bearer challenge.",
        is NeverHarmless;
    AUTH_INSUFFICIENT_SCOPE = "auth-insufficient-scope", Must, Protocol, Span::since(Mar2025),
        "A token with too few scopes gets 403, with a challenge that names them.",
        "Clients sign in again for the same scopes, and fail again.",
        "Answer 403 with error=\"insufficient_scope\", scope and resource_metadata.",
        is NeverHarmless;
    AUTH_NO_OFFLINE_ACCESS = "auth-no-offline-access", Should, Protocol, Span::STATELESS,
        "The server does not ask for the scope offline_access.",
        "Users grant lasting access that the server has no use for.",
        "Leave it out of the challenge and of scopes_supported.",
        is Declared & NeverHarmless;
    AUTH_SERVER_METADATA = "auth-server-metadata", MustSince(Jun2025), Protocol, Span::since(Mar2025),
        "The authorization server's metadata can be found, names its issuer, and offers PKCE over HTTPS.",
        "Clients refuse to sign in.",
        "Correct the authorization server's metadata, or the issuer that the server names.",
        is Declared & NeverHarmless;
    AUTH_CLIENT_ID_DOCUMENTS = "auth-client-id-documents", May, Protocol, Span::since(Nov2025),
        "The authorization server may take a URL as a client id.",
        "Each client has to register first.",
        "Set client_id_metadata_document_supported, if the authorization server can do it.";
}
