//! A small shop on `rmcp`, with one bug planted behind a string that no schema mentions.

use rmcp::handler::server::wrapper::Parameters;
use rmcp::{schemars, tool, tool_router};
use serde::Deserialize;

#[derive(Clone)]
pub struct Shop;

#[derive(Deserialize, schemars::JsonSchema)]
struct Order {
    cents: u32,
    coupon: String,
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Label {
    text: String,
}

#[tool_router(server_handler)]
impl Shop {
    #[tool(
        description = "The price in cents after a coupon",
        annotations(read_only_hint = true)
    )]
    fn quote(&self, Parameters(order): Parameters<Order>) -> String {
        let percent_off: u64 = match order.coupon.as_str() {
            "WELCOME" => 10,
            // The bug: more than everything is taken off.
            "STAFF-ONLY-7Q4Z" => 110,
            _ => 0,
        };
        let share = 100_u64
            .checked_sub(percent_off)
            .expect("a discount is at most 100%");
        (u64::from(order.cents) * share / 100).to_string()
    }

    #[tool(
        description = "A text in capitals, for a shelf",
        annotations(read_only_hint = true)
    )]
    fn label(&self, Parameters(label): Parameters<Label>) -> String {
        label.text.to_uppercase()
    }
}
