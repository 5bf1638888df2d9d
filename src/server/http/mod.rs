//! The HTTP transports, as far as bytes go: connections, requests and event streams.

mod body;
mod call;
mod dial;
mod endpoint;
mod link;
pub mod sse;

pub use body::PacedBody;
pub use call::{CallId, Outgoing, ResponsePart};
pub use endpoint::tls_provider;
pub use endpoint::{Endpoint, PORT_PLACEHOLDER};
pub use link::HttpLink;
