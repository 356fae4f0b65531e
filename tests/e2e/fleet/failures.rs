//! Partitions, crashes and wrong clocks.

use rustix::process::Signal;

use super::network::{PEER, Sites, VIEWER};
use super::*;
use crate::support::claude::REPLY_TOKENS;
use crate::support::{Watch, eventually, gaps, inbox, sessions};

fn first_item(home: &Home) -> Value {
    eventually(|| list(&home.json("inbox")["data"]["items"]).first().cloned().ok_or("no item".into()))
}

#[test]
fn a_silent_partition_leaves_stale_rows_and_a_pending_ack_that_survives_a_restart() {
    let (viewer, peer) = (Home::new(), Home::new());
    let sites = Sites::new(&viewer, &peer);
    let [mut viewing, serving] = [VIEWER, PEER].map(|side| sites.collect(side));
    let (near, far) = (Claude::live(&viewer, 1), Claude::live(&peer, 2));
    near.title("Near");
    finish(far.title("Far"));
    pair(&viewer, &peer, "attic", &format!("{} --allow-ack", sites.listen()));
    let id = text(&first_item(&viewer)["id"]).to_owned();
    eventually_eq(|| viewer.total_tokens(), REPLY_TOKENS);

    // Without namespaces, a stopped process is the nearest thing: it too says nothing.
    sites.network.as_ref().map_or_else(|| serving.signal(Signal::STOP), |network| network.cut());
    assert_contains(&viewer.driga(&format!("inbox ack {id}")).stdout, &["ack pending"]);
    let usage = viewer.json("usage --since all");
    assert_eq!(crate::support::total(&usage["data"]["total"]["tokens"]), REPLY_TOKENS);
    assert_contains(&gaps(&usage), &["attic", "stale"]);
    until_reachable(&viewer, "attic", false);

    for is_restarted in [false, true] {
        if is_restarted {
            drop(viewing);
            viewing = sites.collect(VIEWER);
        }
        let answer = viewer.json("agents");
        let is_stale =
            |title| sessions(&answer).iter().find(|it| it["title"] == title).unwrap()["stale_since"].is_string();
        assert_eq!(["Near", "Far"].map(is_stale), [false, true]);
        assert_contains(&gaps(&answer), &["attic is unreachable", "stale since"]);
        assert_contains(&viewer.driga("agents").stdout, &["idle, stale "]);
        assert_eq!(viewer.driga("status --machine attic").stdout, "1 unknown\n");
        assert_contains(&viewer.driga("inbox").stdout, &["ack pending, stale "]);
        assert_contains(&viewer.driga("machines").stdout, &["unreachable, stale "]);
        assert_contains(&viewer.driga("doctor").stdout, &["attic is unreachable"]);
        assert_eq!((&first_item(&viewer)["id"], &first_item(&viewer)["ack_pending"]), (&json!(id), &json!(true)));
        assert_eq!(viewer.json(&format!("agents show {}", far.id))["data"]["session"]["title"], "Far");
    }

    sites.network.as_ref().map_or_else(|| serving.signal(Signal::CONT), |network| network.mend());
    eventually_eq(|| (inbox(&viewer).len(), inbox(&peer).len()), (0, 0));
    assert!(column(&peer, "inbox --all", "items", "acknowledged_at")[0].is_string());
    eventually_eq(|| peer_named(&viewer, "attic")["acks_pending"].clone(), 0);
    assert_eq!(column(&viewer, "agents", "sessions", "stale_since"), [Value::Null, Value::Null]);
}

#[test]
fn a_pending_ack_reaches_a_machine_that_is_added_again_under_another_name() {
    let (viewer, peer) = (Home::new(), Home::new());
    let (viewing, _serving) = (viewer.collect(), peer.collect());
    let far = Claude::live(&peer, 1);
    finish(&far);
    let options = format!("{LOOPBACK} --allow-ack");
    pair(&viewer, &peer, "attic", &options);
    let id = text(&first_item(&viewer)["id"]).to_owned();

    assert_eq!(peer.driga("fleet revoke --all").status, 0);
    until_reachable(&viewer, "attic", false);
    assert_contains(&viewer.driga(&format!("inbox ack {id}")).stdout, &["ack pending"]);
    assert_eq!(inbox(&peer), ["finished"]);
    // With no collector, the old link cannot deliver it in the moment before it is replaced.
    drop(viewing);
    assert_eq!(viewer.driga(&format!("fleet add {} --name cellar", enroll(&peer, &options))).status, 0);
    let _viewing = viewer.collect();

    until_reachable(&viewer, "cellar", true);
    eventually_eq(|| (inbox(&viewer).len(), inbox(&peer).len()), (0, 0));
    eventually_eq(|| peer_named(&viewer, "cellar")["acks_pending"].clone(), 0);
}

#[test]
fn either_side_can_be_killed_and_restarted() {
    let (viewer, peer) = (Home::new(), Home::new());
    viewer.configure("notify_command = 'cat >> ~/alerts'");
    let alerts = || std::fs::read_to_string(viewer.join("alerts")).unwrap_or_default();
    let sites = Sites::new(&viewer, &peer);
    let [viewing, serving] = [VIEWER, PEER].map(|side| sites.collect(side));
    let (first, second) = (Claude::live(&peer, 1), Claude::live(&peer, 2));
    pair(&viewer, &peer, "attic", &sites.listen());
    let watch = Watch::start(&viewer, "--machine attic");
    let live = watch.until_states(&["idle/new", "idle/new"]);

    drop(serving);
    let stale = watch.until(|snapshot| sessions(snapshot).iter().all(|session| session["stale_since"].is_string()));
    assert!(sessions(&stale).len() == 2 && stale["revision"].as_u64() > live["revision"].as_u64());
    ask_permission(&first);
    let _serving = sites.collect(PEER);
    assert_eq!(gaps(&watch.until_states(&["waiting/permission", "idle/new"])), "");
    eventually_eq(|| alerts().lines().count(), 1);
    assert_contains(&alerts(), &["claude in project on attic needs permission", r#""machine":"attic""#]);
    eventually_eq(|| viewer.has_stored(r#""alerts": 1"#), true);

    drop((watch, viewing));
    let book = viewer.files("").into_iter().find(|file| file.ends_with("fleet/pairings.json")).unwrap();
    let draft = viewer.write(book.with_file_name(".driga-cutoff"), "half of a peer's rows");
    let _viewing = sites.collect(VIEWER);
    assert!(!draft.exists());
    until_reachable(&viewer, "attic", true);
    finish(&second);
    eventually_eq(|| inbox(&viewer), ["permission", "finished"]);
    eventually_eq(|| alerts().contains("has finished"), true);
    assert_eq!(alerts().lines().count(), 2, "{}", alerts());
}

#[test]
#[cfg(target_os = "linux")]
fn skew_is_reported_and_does_not_reorder_needs_you() {
    use crate::faults::clock;

    let (viewer, Some(ahead), Some(behind)) = (Home::new(), clock::home(), clock::home()) else { return };
    clock::set_clock(&ahead, 3600);
    clock::set_clock(&behind, -3600);
    let _collectors = [&viewer, &ahead, &behind].map(Home::collect);
    // They began to wait 90, 60 and 30 seconds ago, and each wrote that down by its own clock.
    let _waiting = [(&ahead, "First", 90 - 3600), (&viewer, "Second", 60), (&behind, "Third", 30 + 3600)].map(
        |(home, title, age)| {
            let mut claude = Claude::live(home, 1);
            claude.age = age;
            ask_permission(claude.title(title));
            claude
        },
    );
    pair(&viewer, &ahead, "ahead", LOOPBACK);
    pair(&viewer, &behind, "behind", LOOPBACK);
    eventually_eq(|| titles(&viewer, ""), ["First@ahead", "Second", "Third@behind"]);
    let waits =
        || column(&viewer, "inbox", "items", "session").iter().map(|it| it["title"].clone()).collect::<Vec<_>>();
    eventually_eq(waits, ["First", "Second", "Third"]);
    assert_eq!(column(&viewer, "summary", "needs_you", "title"), ["First", "Second", "Third"]);
    assert_contains(&gaps(&viewer.json("inbox")), &["skew: ahead is", "s ahead", "skew: behind is", "s behind"]);
    assert!(peer_named(&viewer, "ahead")["clock_skew_ms"].as_i64().unwrap().abs_diff(3_600_000) < 5000);
}
