//! What each verb does once its flags are read: the work that needs both the engine and the reports.

pub mod accept;
pub mod base;
pub mod bench;
mod checkpoint;
pub mod convert;
pub mod corpus;
mod example_property;
pub mod export;
mod finding_list;
pub mod fuzz;
pub mod init;
mod installed_apis;
mod lock;
pub mod merge;
pub mod minimize;
mod missing_variables;
pub mod release;
pub mod replay;
mod run;
mod start_advice;
mod tool_knowledge;
pub mod triage;
pub mod values;

pub use finding_list::FindingList;
pub use lock::claim;
