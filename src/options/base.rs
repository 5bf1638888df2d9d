//! The flags that name a version to compare with.

use super::file::CommandWords;

#[derive(clap::Args, Clone, Default)]
#[group(multiple = false)]
pub struct BaseArgs {
    /// Compare with this git branch, tag or commit, as of the commit where the working tree left it
    #[arg(long, value_name = "REF")]
    pub base: Option<String>,
    /// Compare with the server that this command starts, such as an installed release
    #[arg(long, value_name = "COMMAND", value_parser = |line: &str| CommandWords::try_from(serde_json::Value::from(line)))]
    pub base_command: Option<CommandWords>,
}

impl BaseArgs {
    pub fn is_given(&self) -> bool {
        self.base.is_some() || self.base_command.is_some()
    }
}
