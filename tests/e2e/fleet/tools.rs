//! Paired machines, as `driga mcp` shows them.

use super::*;
use crate::support::mcp::Mcp;
use crate::support::sessions;

#[test]
fn the_tools_merge_paired_machines() {
    let (viewer, peer) = (Home::new(), Home::new());
    let _collectors = [viewer.collect(), peer.collect()];
    let (near, far) = (Claude::live(&viewer, 1), Claude::live(&peer, 2));
    near.title("Near");
    far.title("Far");
    pair(&viewer, &peer, "attic", LOOPBACK);
    let mut mcp = Mcp::start(&viewer);
    let mut titles = |machine| {
        let answer = mcp.json("agents", json!({"machine": machine}));
        let mut titles: Vec<_> = sessions(&answer).iter().map(|it| text(&it["title"]).to_owned()).collect();
        titles.sort();
        titles.join(" ")
    };
    eventually_eq(|| ["all", "local", "attic"].map(&mut titles), ["Far Near", "Near", "Far"]);
}
