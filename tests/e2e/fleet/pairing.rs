//! Invites, names, addresses and certificates.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use base64::prelude::*;
use sha2::{Digest, Sha256};
use tokio::net::{TcpListener, TcpStream};

use super::network::{PEER, Sites, VIEWER};
use super::*;
use crate::support::{DRIGA, eventually, gaps};

#[test]
fn an_invite_pairs_once_and_reports_the_grant() {
    let (viewer, peer) = (Home::new(), Home::new());
    let sites = Sites::new(&viewer, &peer);
    let _collectors = [VIEWER, PEER].map(|side| sites.collect(side));
    let claude = Claude::live(&peer, 1);
    claude.title("Far");
    assert_eq!(peer.json("fleet")["data"]["listen"], Value::Null);
    assert!(!peer.join("data/fleet").exists());

    let invite = enroll(&peer, &sites.listen());
    assert!(!peer.has_stored(invite.split('.').nth(2).unwrap()));
    refused(&peer, &format!("fleet add {invite}"), &["this machine's own"]);
    refused(&viewer, &format!("fleet add {invite} --name local"), &["a name is"]);
    assert_contains(&viewer.driga(&format!("fleet add {invite} --name vm-1")).stdout, &["vm-1", "read only"]);
    eventually_eq(|| titles(&viewer, ""), ["Far@vm-1"]);
    assert_contains(&viewer.driga("fleet list").stdout, &["vm-1", "reachable", "read only"]);
    assert_eq!(column(&peer, "fleet", "viewers", "connected"), [true]);
    assert_contains(&viewer.driga("doctor").stdout, &["following vm-1"]);
    assert_contains(&peer.driga("doctor").stdout, &["to 1 viewer"]);
    for file in peer.files("data/fleet").into_iter().chain(viewer.files("data/fleet")) {
        assert!(fs::metadata(&file).ok().is_none_or(|it| it.permissions().mode() & 0o077 == 0), "{file:?}");
    }

    refused(&viewer, &format!("fleet add {invite}"), &["already used"]);
    assert_contains(&pair(&viewer, &peer, "vm-1", "--allow-ack").stdout, &["read and acknowledge"]);
    assert_eq!(column(&peer, "fleet", "viewers", "allow_ack"), [true]);

    assert_eq!(viewer.driga("fleet remove vm-1").status, 0);
    assert_eq!((titles(&viewer, "").len(), viewer.files("data/fleet").len()), (0, 2));
    eventually_eq(|| column(&peer, "fleet", "viewers", "connected"), [false]);
    refused(&viewer, "fleet remove vm-1", &["no watched machine is named"]);
}

#[test]
fn an_invite_is_read_from_standard_input_without_waiting_for_its_end() {
    let (viewer, peer) = (Home::new(), Home::new());
    let _collectors = [viewer.collect(), peer.collect()];
    refused(&viewer, "fleet add -", &["not an invite"]);
    let mut command = viewer.driga_command("fleet add - --name attic");
    let mut adding = Running(command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap());
    // It stays open, as a terminal does after a paste.
    let mut input = adding.0.stdin.take().unwrap();
    write!(input, "\r\n{}\r\n", enroll(&peer, LOOPBACK)).unwrap();
    assert_eq!(adding.status(), Some(0));
    until_reachable(&viewer, "attic", true);
}

#[test]
fn a_peer_can_serve_on_ipv6() {
    if std::net::TcpListener::bind("[::1]:0").is_err() {
        // Written directly, so that the test harness does not hide it.
        return std::io::stderr().write_all(b"Skipped: this test needs IPv6.\n").unwrap();
    }
    let (viewer, peer) = (Home::new(), Home::new());
    let (claude, _collectors) = (Claude::live(&peer, 1), [viewer.collect(), peer.collect()]);
    claude.title("Far");
    assert_contains(&pair(&viewer, &peer, "attic", "--listen [::1]:0").stdout, &["at [::1]:"]);
    eventually_eq(|| titles(&viewer, ""), ["Far@attic"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_address_sends_pairing_and_watching_through_a_tunnel() {
    let (viewer, peer) = (Home::new(), Home::new());
    let (claude, _collectors) = (Claude::live(&peer, 1), [viewer.collect(), peer.collect()]);
    claude.title("Far");
    let invite = enroll(&peer, LOOPBACK);
    let far_end = text(&peer.json("fleet")["data"]["listen"]).to_owned();
    let near_end = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = near_end.local_addr().unwrap().port();
    let tunnel = tokio::spawn(async move {
        let mut connections = tokio::task::JoinSet::new();
        while let Ok((mut near, _)) = near_end.accept().await {
            let mut far = TcpStream::connect(&far_end).await.unwrap();
            connections.spawn(async move { tokio::io::copy_bidirectional(&mut near, &mut far).await });
        }
    });
    refused(&viewer, &format!("fleet add {invite} --address localhost"), &["a host and a port"]);
    viewer.json(&format!("fleet add {invite} --name attic --address localhost:{port}"));
    eventually_eq(|| titles(&viewer, ""), ["Far@attic"]);
    tunnel.abort();
    until_reachable(&viewer, "attic", false);
}

/// With one part replaced, and the check made right again.
fn forge(invite: &str, index: usize, part: &str) -> String {
    let mut parts: Vec<_> = invite.split('.').take(4).collect();
    parts[index] = part;
    let body = parts.join(".");
    format!("{body}.{}", &BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&body))[..8])
}

#[test]
fn a_reused_or_tampered_invite_pairs_nobody() {
    let (viewer, second, peer) = (Home::new(), Home::new(), Home::new());
    let _collectors = [viewer.collect(), second.collect(), peer.collect()];
    let invite = enroll(&peer, LOOPBACK);
    for (wrong, why) in [
        ("hello".into(), "not an invite"),
        (invite[..invite.len() - 3].into(), "damaged"),
        (invite.replacen('.', ".A", 2), "damaged"),
        (forge(&invite, 1, &"A".repeat(43)), "certificate is not the one in the invite"),
        (forge(&invite, 2, &"A".repeat(32)), "was altered"),
    ] {
        refused(&viewer, &format!("fleet add {wrong}"), &[why]);
    }
    assert_eq!(column(&peer, "fleet", "viewers", "name").len() + column(&viewer, "fleet", "peers", "name").len(), 0);

    // None of that spent it, and of two who race for it only one wins, even while another invite is open.
    enroll(&peer, "");
    let mut statuses = std::thread::scope(|scope| {
        let add = |home: &Home| home.driga(&format!("fleet add {invite}")).status;
        [&viewer, &second].map(|home| scope.spawn(move || add(home))).map(|thread| thread.join().unwrap())
    });
    statuses.sort();
    assert_eq!((statuses, column(&peer, "fleet", "viewers", "name").len()), ([0, 1], 1));
}

#[test]
#[cfg(target_os = "linux")]
fn an_invite_outlasts_a_restart_but_not_ten_minutes() {
    use crate::faults::clock;

    let (viewer, Some(peer)) = (Home::new(), clock::home()) else { return };
    let (_viewing, serving) = (viewer.collect(), peer.collect());
    let (first, second) = (enroll(&peer, LOOPBACK), enroll(&peer, ""));
    drop(serving);
    clock::set_clock(&peer, 8 * 60);
    let _serving = peer.collect();
    eventually_eq(|| viewer.driga(&format!("fleet add {first}")).status, 0);
    clock::set_clock(&peer, 10 * 60);
    enroll(&peer, "");
    refused(&viewer, &format!("fleet add {second}"), &["expired"]);
}

#[test]
fn wildcard_and_public_addresses_need_the_setting() {
    let (viewer, peer) = (Home::new(), Home::new());
    let sites = Sites::new(&viewer, &peer);
    let _collectors = [VIEWER, PEER].map(|side| sites.collect(side));
    for (address, why) in [("0.0.0.0:7419", "wildcard"), ("[::]:7419", "wildcard"), ("203.0.113.5:7419", "public")] {
        refused(&peer, &format!("fleet enroll --listen {address}"), &[why, "allow_public"]);
    }
    refused(&peer, "fleet enroll --listen attic", &["an IP address and a port"]);
    refused(&peer, "fleet enroll", &["--listen"]);
    assert_eq!(peer.json("fleet")["data"]["listen"], Value::Null);

    // Only a network of its own may hear a wildcard.
    if sites.network.is_some() {
        peer.configure("fleet.allow_public = true");
        let invite = enroll(&peer, "--listen 0.0.0.0:7419");
        viewer.json(&format!("fleet add {invite} --name attic --address 10.77.0.2:7419"));
        until_reachable(&viewer, "attic", true);
        peer.configure("");
        eventually_eq(|| gaps(&peer.json("fleet")).contains("cannot serve"), true);
        until_reachable(&viewer, "attic", false);
    }
}

#[test]
fn a_changed_certificate_is_refused_until_paired_again() {
    let homes = [Home::new(), Home::new()];
    let mut collectors = homes.each_ref().map(|home| Some(home.collect()));
    let [viewer, peer] = &homes;
    pair(viewer, peer, "attic", LOOPBACK);
    for (side, why) in [(PEER, "not the one that was pinned"), (VIEWER, "refuses this machine")] {
        collectors[side] = None;
        fs::remove_file(homes[side].join("data/fleet/identity.json")).unwrap();
        collectors[side] = Some(homes[side].collect());
        eventually(|| Some(gaps(&viewer.json("agents"))).filter(|gaps| !gaps.contains(why)).map_or(Ok(()), Err));
        pair(viewer, peer, "attic", "");
        assert_eq!(column(viewer, "fleet", "peers", "name"), ["attic"]);
    }
}

#[test]
fn without_a_collector_pairing_is_kept_and_views_say_what_is_missing() {
    let (viewer, peer) = (Home::new(), Home::new());
    let enrolled = peer.driga(&format!("fleet enroll {LOOPBACK}"));
    assert_contains(&enrolled.stderr, &["until a collector runs"]);
    let _serving = peer.collect();
    eventually_eq(|| viewer.driga(&format!("fleet add {} --name attic", enrolled.stdout)).status, 0);
    assert_contains(&gaps(&viewer.json("agents")), &["paired machines are left out"]);
    assert_eq!(gaps(&viewer.json("agents --machine local")), "");
    assert_eq!(column(&viewer, "machines", "machines", "reachable"), [true, false]);
    let _viewing = viewer.collect();
    until_reachable(&viewer, "attic", true);
}

#[test]
fn a_damaged_book_is_reported_and_left_as_it_is() {
    let home = Home::new();
    let book = home.write("data/fleet/pairings.json", "{\"peers\": [");
    home.in_both_modes(|| {
        assert_contains(&gaps(&home.json("agents")), &["pairings.json"]);
        refused(&home, &format!("fleet enroll {LOOPBACK}"), &["pairings.json"]);
    });
    assert_eq!(fs::read_to_string(book).unwrap(), "{\"peers\": [");
}

#[test]
fn an_agent_cannot_pair_or_unpair() {
    let home = Home::new();
    let (mut claude, _collector) = (Claude::live(&home, 1), home.collect());
    for command in [&format!("enroll {LOOPBACK}"), "add driga1", "remove attic", "revoke --all"] {
        let said = claude.process.as_mut().unwrap().run(&format!("{DRIGA} fleet {command} 2>&1"));
        assert_contains(&said, &["only the user may"]);
    }
}
