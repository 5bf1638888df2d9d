//! Makes and mutates inputs. Nothing here does I/O.

pub mod choices;
pub mod value;
