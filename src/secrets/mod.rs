//! Knows a secret by its name, its form or its use, in any common encoding, and keeps it out of what is written.

mod credentials;
mod learned;
mod observed;
mod redactor;
mod requests;
mod secret;
mod shown;
mod spellings;
mod wrapped;
mod written;

#[cfg(feature = "cli")]
pub use credentials::is_secret_name;
pub use credentials::{CANARY_PREFIX, credentials_in, credentials_in_command, looks_generated};
pub use learned::LearnedSecrets;
pub use observed::{OWN_CREDENTIAL, ProcessSecrets};
pub use redactor::{Redactor, names_a_secret, secret_named};
pub use spellings::spellings_of_secret;
pub use wrapped::wrapped_pieces;
