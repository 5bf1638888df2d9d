//! Serves the shop on stdio: `cargo run --example coupons`.

mod server;

use rmcp::ServiceExt;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let running = server::Shop.serve(rmcp::transport::stdio()).await?;
    running.waiting().await?;
    Ok(())
}
