//! Which of the work that is done once falls to one job.

use std::collections::HashSet;
use std::sync::Arc;

use crate::check::Era;
use crate::settings::Part;

/// From so many tools on, a first pass has to be short for each.
const MANY_TOOLS: usize = 16;
/// With fewer, one slow tool would leave the jobs unequal.
const FEWEST_TOOLS_OF_JOB: usize = 4;

/// Jobs divide the cases of each tool or, on a large server, the tools, so that each is learned once.
/// Shards always divide the cases, since each has a verdict of its own.
#[derive(Clone)]
pub struct Share {
    /// Of the cases that belong to no tool.
    pub of_server: Part,
    /// Of the cases of each tool that is its own.
    pub of_tool: Part,
    pub has_many_tools: bool,
    foreign: Arc<HashSet<String>>,
}

impl Share {
    pub fn new(shard: Part, job: Part, era: &Era) -> Self {
        let (tools, of_server) = (&era.callable, shard.split(job));
        let has_many_tools = tools.len() >= MANY_TOOLS;
        let is_by_tool = has_many_tools && tools.len() >= FEWEST_TOOLS_OF_JOB * job.count;
        let foreign = (tools.iter().enumerate()).filter(|(at, _)| is_by_tool && !job.has(*at));
        Self {
            of_server,
            of_tool: if is_by_tool { shard } else { of_server },
            has_many_tools,
            foreign: Arc::new(foreign.map(|(_, tool)| tool.name.clone()).collect()),
        }
    }

    pub fn owns(&self, handler: &str) -> bool {
        !self.foreign.contains(handler)
    }

    pub fn foreign_tools(&self) -> Arc<HashSet<String>> {
        self.foreign.clone()
    }
}
