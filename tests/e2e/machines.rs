//! The machine's figures, their history, and what sessions cost.

use serde_json::json;

use crate::support::claude::Claude;
use crate::support::{Home, assert_contains, eventually, eventually_eq, inbox, list};

#[test]
fn a_session_is_charged_for_its_mcp_server_and_port() {
    let home = Home::new();
    let mut claude = Claude::live(&home, 1);
    let server = "import os, socket, time\nparent = os.getppid()\ns = socket.create_server(('127.0.0.1', 0))\n\
                  open('port', 'w').write(str(s.getsockname()[1]))\nwhile os.getppid() == parent: time.sleep(0.1)";
    home.write("project/mcp-server.py", server);
    claude.process.as_mut().unwrap().run("python3 mcp-server.py private-argument >/dev/null 2>&1 &");
    let port = || std::fs::read_to_string(home.join("project/port")).unwrap_or_default();
    let port: u16 = eventually(|| port().parse().map_err(|_| "no port".into()));
    home.in_both_modes(|| {
        let answer = home.json("machines");
        let machine = &answer["data"]["machines"][0];
        assert_eq!([&machine["local"], &machine["reachable"]], [true, true]);
        assert!(
            machine["health"]["memory_total_bytes"].as_u64() > machine["health"]["memory_available_bytes"].as_u64()
        );
        let tree = &machine["sessions"][0]["tree"];
        assert_eq!(
            (list(&tree["processes"]).len(), &tree["ports"], &tree["mcp_servers"]),
            (2, &json!([port]), &json!(1))
        );
        assert!(tree["memory_bytes"].as_u64().unwrap() > 1 << 20);
        assert!(!answer.to_string().contains("private-argument"));
        assert_contains(&home.driga("machines show").stdout, &["(MCP)", &format!(":{port}"), "Memory"]);
    });
    home.configure("capture_text = 'snippets'");
    assert_contains(&home.driga("machines show").stdout, &["private-argument"]);
    assert_eq!(home.driga("machines show elsewhere").status, 1);
}

#[test]
fn history_outlasts_the_collector_and_shows_its_gaps() {
    let home = Home::new();
    drop(home.collect());
    let database = home.files("data").into_iter().find(|file| file.extension().is_some_and(|it| it == "db")).unwrap();
    let minute = driga_proto::time::now() / 60_000 - 600;
    let sql = "INSERT INTO health VALUES (?, 100, 50, NULL, 1, 50)";
    rusqlite::Connection::open(database).unwrap().execute(sql, [minute]).unwrap();
    let _collector = home.collect();
    let answer = home.json("machines show");
    let history = list(&answer["data"]["machines"][0]["history"]);
    assert_eq!(history.len(), 48);
    assert_eq!(history.iter().find_map(|point| point["memory_percent"].as_f64()), Some(50.0));
    assert_contains(&home.driga("machines show").stdout, &["···█···", "···▅···"]);
}

#[test]
fn low_disk_and_memory_are_warned_of() {
    let home = Home::new();
    home.configure("[machine]\nlow_disk_gib = 1e9\nlow_memory_percent = 100");
    assert_contains(&home.driga("machines").stdout, &["of disk left in ~", "of memory left"]);
    home.configure("[machine]\nlow_disk_gib = 0\nlow_memory_percent = 0");
    eventually_eq(|| home.json("machines")["data"]["machines"][0]["warnings"].clone(), json!([]));
}

#[test]
fn a_shortage_makes_one_inbox_item_for_each_episode() {
    let home = Home::new();
    let collect_with_least = |gib: &str| {
        home.configure(&format!("[machine]\nlow_disk_gib = {gib}\nlow_memory_percent = 0"));
        let collector = home.collect();
        home.json("machines");
        collector
    };
    let history = || list(&home.json("inbox list --all")["data"]["items"]).to_vec();
    let collector = collect_with_least("1e9");
    eventually_eq(|| inbox(&home), ["low_disk"]);
    assert_contains(&home.driga("inbox").stdout, &["low disk", "of disk left in ~"]);
    home.json("inbox ack --all");
    drop(collector);

    let collector = collect_with_least("1e9");
    assert_eq!((inbox(&home).len(), history().len()), (0, 1));
    drop(collector);

    let collector = collect_with_least("0");
    eventually_eq(|| history()[0]["closed_at"].is_string(), true);
    collector.signal(rustix::process::Signal::TERM);
    { collector }.status();
    let _collector = collect_with_least("1e9");
    eventually_eq(|| (inbox(&home).len(), history().len()), (1, 2));
}
