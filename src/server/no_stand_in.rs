//! The stand-in needs the sandbox, which this system does not have.

use std::io;
use std::sync::Arc;

use super::sandbox::{InitChannel, Sandbox, SandboxFiles};
use crate::case::answer::Answer;
use crate::case::upstream::UpstreamCall;

pub enum StandIn {}

impl StandIn {
    pub(super) fn supervise(
        _: &Sandbox,
        _: &SandboxFiles,
        init_channel: &Arc<InitChannel>,
    ) -> io::Result<Option<Self>> {
        match **init_channel {}
    }

    pub fn begin_step(&self, _: usize, _: Vec<Answer>) {
        match *self {}
    }

    pub fn end_case(&self) -> Vec<UpstreamCall> {
        match *self {}
    }
}
