//! Each supported Node, with each way to start TypeScript.
#![cfg(unix)]

use crate::common::needs;
use crate::common::typed::{self, LAUNCHES, OTHER_LAUNCHES};

struct Node {
    name: &'static str,
    strips_types: bool,
}

const NODES: &[Node] = &[
    Node {
        name: "node20",
        strips_types: false,
    },
    Node {
        name: "node22",
        strips_types: true,
    },
    Node {
        name: "node24",
        strips_types: true,
    },
];

for_each_row!(NODES, every_launch_leads_to_the_source);

fn every_launch_leads_to_the_source(node: &Node) {
    let program = needs::node(node.name);
    typed::expect_loaders_to_work(&program);
    for launch in LAUNCHES.iter().chain(OTHER_LAUNCHES) {
        if node.strips_types || launch.name != "stripped" {
            println!("{}", launch.name);
            launch.expect_the_source(&program);
        }
    }
}
