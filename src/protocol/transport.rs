//! How messages reach a server, and on what terms.

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Transport {
    #[default]
    Stdio,
    Streamable,
    /// HTTP+SSE, of 2024-11-05.
    Sse,
}

impl Transport {
    pub fn name(self) -> &'static str {
        match self {
            Self::Stdio => "STDIO",
            Self::Streamable => "Streamable HTTP",
            Self::Sse => "SSE",
        }
    }

    pub fn is_http(self) -> bool {
        self != Self::Stdio
    }
}

/// Where an HTTP server is, and which credentials the user gave for it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Access {
    pub is_loopback: bool,
    pub has_headers: bool,
    pub has_authorization: bool,
    pub has_other_user: bool,
    pub has_foreign_token: bool,
    pub has_weak_token: bool,
}
