//! Which of the work that is done once falls to one job.

use std::collections::HashSet;
use std::sync::Arc;

use crate::check::MANY_TOOLS;
use crate::settings::Part;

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
    pub fn new<'t>(
        shard: Part,
        job: Part,
        tools: impl ExactSizeIterator<Item = &'t String>,
    ) -> Self {
        let of_server = shard.split(job);
        let has_many_tools = tools.len() >= MANY_TOOLS;
        let is_by_tool = has_many_tools && tools.len() >= FEWEST_TOOLS_OF_JOB * job.count;
        let foreign = (tools.enumerate()).filter(|(at, _)| is_by_tool && !job.has(*at));
        Self {
            of_server,
            of_tool: if is_by_tool { shard } else { of_server },
            has_many_tools,
            foreign: Arc::new(foreign.map(|(_, tool)| tool.clone()).collect()),
        }
    }

    /// For a run whose budget goes to a few tools, which then need every job.
    pub fn own_every_tool(&mut self) {
        (self.of_tool, self.foreign) = (self.of_server, Arc::default());
    }

    pub fn owns(&self, handler: &str) -> bool {
        !self.foreign.contains(handler)
    }

    pub fn foreign_tools(&self) -> Arc<HashSet<String>> {
        self.foreign.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shares(tools: usize, shard: Part) -> [Share; 2] {
        let names = Vec::from_iter((0..tools).map(|index| format!("tool{index}")));
        [0, 1].map(|index| Share::new(shard, Part { index, count: 2 }, names.iter()))
    }

    #[test]
    fn each_case_of_each_tool_falls_to_one_job_of_one_shard() {
        for tools in [3, 40] {
            let all = [0, 1, 2].map(|index| shares(tools, Part { index, count: 3 }));
            for (tool, case) in (0..tools).flat_map(|tool| (0..12).map(move |case| (tool, case))) {
                let has_it = |it: &&Share| it.owns(&format!("tool{tool}")) && it.of_tool.has(case);
                assert_eq!(all.iter().flatten().filter(has_it).count(), 1);
            }
        }
    }

    #[test]
    fn only_many_tools_are_divided() {
        let owners = |tools| shares(tools, Part::default()).map(|share| share.owns("tool0"));
        assert_eq!([owners(3), owners(40)], [[true, true], [true, false]]);
    }
}
