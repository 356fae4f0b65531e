//! OpenCode's database, with made-up sessions.

use std::fs;
use std::io::Write;

use driga_proto::time::now;
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::hooks::fire;
use crate::support::{
    Home, Output, StandIn, Watch, ago, assert_contains, eventually_eq, gaps, sessions, state, states, status_becomes,
};

const ROOT: &str = ".local/share/opencode";

fn create(home: &Home, root: &str) -> Connection {
    fs::create_dir_all(home.join(root)).unwrap();
    let database = Connection::open(home.join(root).join("opencode.db")).unwrap();
    let schema = include_str!("../lab/opencode.sql");
    let login =
        "INSERT INTO credential (id, label, value, time_created, time_updated) VALUES ('', '', 'hunter2', 0, 0)";
    database.execute_batch(&format!("PRAGMA journal_mode = WAL; {schema} {login}")).unwrap();
    database
}

/// Adds a session whose one request has used 100 tokens, and has not ended.
fn begin(home: &Home, database: &Connection, id: &str) {
    let (at, project) = (now(), home.join("project").display().to_string());
    let request = json!({"role": "assistant", "modelID": "qwen3", "providerID": "ollama", "tokens": {"input": 100}});
    let rows = format!(
        "BEGIN; INSERT INTO session (id, project_id, slug, directory, title, version, time_created, time_updated)
            VALUES ('{id}', '', '', '{project}', 'Title', '1.19.5', {at}, {at});
        INSERT INTO message VALUES ('msg_{id}', '{id}', {at}, {at}, '{request}'); COMMIT"
    );
    database.execute_batch(&rows).unwrap();
}

fn finish(database: &Connection, id: &str) {
    let sql = "UPDATE message SET time_updated = ?2, data = json_set(data, '$.finish', 'stop', '$.time.completed', ?2)
        WHERE session_id = ?1";
    database.execute(sql, (id, now() + 1)).unwrap();
}

fn log(home: &Home, run: &str, message: &str) {
    let line = format!("timestamp={} level=INFO run={run} message={message}\n", ago(0));
    home.append(format!("{ROOT}/log/opencode.log"), line);
}

/// Starts a process that logs under this run.
fn start(home: &Home, run: &str, command: &str) -> StandIn {
    let process = StandIn::start(home, command);
    log(home, run, &format!("\"creating instance\" directory={}", json!(home.join("project"))));
    process
}

fn begin_in_run(home: &Home, database: &Connection, run: &str, id: &str) {
    begin(home, database, id);
    log(home, run, &format!("loop session.id={id} step=0"));
}

/// The live session with this id of the agent's own, or null.
fn live(home: &Home, id: &str) -> Value {
    sessions(&home.json("agents")).iter().find(|it| it["native_id"] == id).cloned().unwrap_or_default()
}

#[test]
fn a_process_with_no_run_does_not_take_a_later_ones() {
    for (command, expected) in [("opencode --log-level ERROR", "working"), ("opencode", "working~")] {
        let home = Home::new();
        let (database, _silent) = (create(&home, ROOT), StandIn::start(&home, command));
        let later = start(&home, "a", "opencode");
        begin_in_run(&home, &database, "a", "ses_later");
        home.in_both_modes(|| {
            let session = live(&home, "ses_later");
            assert_eq!((&session["pid"], state(&session)), (&json!(later.pid()), expected.into()));
        });
    }
}

#[test]
fn on_a_mac_a_database_and_a_log_that_stay_open_are_followed() {
    let home = Home::on_a_mac();
    let database = create(&home, ROOT);
    log(&home, "earlier", "exiting");
    let mut held_open = fs::File::options().append(true).open(home.join(ROOT).join("log/opencode.log")).unwrap();
    let mut log =
        |message: &str| writeln!(held_open, "timestamp={} level=INFO run=a message={message}", ago(0)).unwrap();
    let _collector = home.collect();
    assert!(states(&home.json("agents")).is_empty());

    let _process = StandIn::start(&home, "opencode");
    log(&format!("\"creating instance\" directory={}", json!(home.join("project"))));
    log("loop session.id=ses_1 step=0");
    ["ses_1", "ses_2"].iter().for_each(|id| begin(&home, &database, id));
    status_becomes(&home, "working");
    finish(&database, "ses_1");
    status_becomes(&home, "idle");
    log("loop session.id=ses_2 step=0");
    status_becomes(&home, "working");
}

#[test]
fn a_turn_left_open_just_before_its_session_was_resumed_is_over() {
    let home = Home::new();
    let database = create(&home, ROOT);
    begin(&home, &database, "ses_cut");
    // The kernel rounds a process's start time down, so the turn is backdated to be clearly earlier.
    for table in ["session", "message"] {
        database.execute_batch(&format!("UPDATE {table} SET time_created = time_created - 50")).unwrap();
    }
    let _resumed = start(&home, "a", "opencode --session ses_cut");
    home.in_both_modes(|| assert_eq!(state(&live(&home, "ses_cut")), "idle/interrupted"));
}

#[test]
fn a_backup_beside_the_database_does_not_hold_back_a_sessions_state() {
    let home = Home::new();
    let (database, _process) = (create(&home, ROOT), start(&home, "a", "opencode"));
    begin_in_run(&home, &database, "a", "ses_1");
    for name in ["backup.db", "opencode-old.db", "z.db"] {
        database.execute("VACUUM INTO ?", [home.join(ROOT).join(name).to_str()]).unwrap();
    }
    let collector = home.collect();
    eventually_eq(|| states(&home.json("agents")), ["working"]);
    finish(&database, "ses_1");
    eventually_eq(|| states(&home.json("agents")), ["idle/finished"]);
    drop(collector);
    assert_eq!((states(&home.json("agents")), home.total_tokens()), (vec!["idle/finished".into()], 100));
}

#[test]
fn a_database_that_a_variable_moves_is_a_gap_until_it_is_a_root() {
    let mut home = Home::new();
    let database = create(&home, "elsewhere");
    home.set("OPENCODE_DB", home.join("elsewhere/opencode.db").display());
    let _process = start(&home, "a", "opencode");
    begin_in_run(&home, &database, "a", "ses_1");
    let answer = home.json("agents");
    assert_eq!(states(&answer), ["unknown"]);
    assert_contains(&gaps(&answer), &["~/elsewhere/opencode.db"]);
    home.configure("roots.opencode = ['~/elsewhere']");
    assert_eq!(states(&home.json("agents")), ["working"]);
}

#[test]
fn a_request_to_leave_the_project_is_not_put_down_to_other_sessions_calls() {
    let home = Home::new();
    let (database, _server) = (create(&home, ROOT), start(&home, "a", "opencode serve"));
    let calls = [("ses_fetch", "webfetch", 0), ("ses_search", "grep", 60_000), ("ses_read", "read", 0)];
    for (id, tool, age) in calls {
        begin_in_run(&home, &database, "a", id);
        let state = json!({"status": "running", "time": {"start": now() - age}});
        let part = json!({"type": "tool", "tool": tool, "callID": "call_0", "state": state}).to_string();
        database.execute("INSERT INTO part VALUES (?1, 'msg_' || ?1, ?1, ?2, ?2, ?3)", (id, now(), part)).unwrap();
    }
    log(&home, "a", "asking id=per_1 permission=external_directory");
    eventually_eq(|| calls.map(|(id, ..)| state(&live(&home, id))), ["working", "working", "waiting/permission~"]);
}

#[test]
fn a_question_that_belongs_to_no_call_is_a_wait() {
    let home = Home::new();
    let (database, _process) = (create(&home, ROOT), start(&home, "a", "opencode"));
    begin_in_run(&home, &database, "a", "ses_1");
    let _collector = home.collect();
    log(&home, "a", "asking id=que_1 questions=1");
    eventually_eq(|| states(&home.json("agents")), ["waiting/question~"]);
    log(&home, "a", "rejected requestID=que_1");
    eventually_eq(|| states(&home.json("agents")), ["working"]);
}

#[test]
fn the_database_is_followed_and_left_as_it_was() {
    let home = Home::new();
    let files = || home.files(ROOT).into_iter().map(|file| (fs::read(&file).unwrap(), file)).collect::<Vec<_>>();
    begin(&home, &create(&home, ROOT), "ses_old");
    let at_rest = files();
    assert_eq!((home.total_tokens(), gaps(&home.json("usage --since all"))), (100, String::new()));
    let _collector = home.collect();
    assert_eq!(home.total_tokens(), 100);
    assert!(at_rest.len() == 1 && files() == at_rest);

    let (_process, watch) = (StandIn::start(&home, "opencode"), Watch::start(&home, ""));
    let database = Connection::open(&at_rest[0].1).unwrap();
    begin(&home, &database, "ses_new");
    watch.until(|it| sessions(it).iter().any(|it| it["state"] == "working"));
    eventually_eq(|| home.total_tokens(), 200);
    database.execute_batch("UPDATE session SET title = 'Renamed', time_updated = time_updated + 1").unwrap();
    watch.until(|it| sessions(it)[0]["title"] == "Renamed");
    // A write that is under way holds up no reader.
    database.execute_batch("BEGIN IMMEDIATE; DELETE FROM message").unwrap();
    assert_eq!(home.json("agents")["data"]["sessions"][0]["state"], "working");
    database.execute_batch("ROLLBACK").unwrap();

    // The agent can fold its log into the database and remove it, as it does when it exits.
    drop(database);
    let reopen = || Connection::open(&at_rest[0].1).unwrap().execute_batch("PRAGMA wal_checkpoint").unwrap();
    eventually_eq(|| (reopen(), home.files(ROOT).len()).1, 1);
    assert!(!home.has_stored("hunter2"));

    fs::remove_file(&at_rest[0].1).unwrap();
    eventually_eq(|| home.driga("log ses_old").status, 1);
    assert_eq!(home.total_tokens(), 200);
}

#[test]
fn the_log_ties_each_process_in_a_directory_and_a_server_to_its_sessions() {
    let home = Home::new();
    let database = create(&home, ROOT);
    let (log, start) = (|run, message: &str| log(&home, run, message), |run, command| start(&home, run, command));
    let processes = [start("a", "opencode"), start("b", "opencode"), start("c", "opencode serve")];
    for (run, id) in [("b", "ses_left"), ("b", "ses_behind"), ("b", "ses_shown"), ("a", "ses_a"), ("c", "ses_served")] {
        begin(&home, &database, id);
        if id == "ses_left" {
            finish(&database, id);
            eventually_eq(|| states(&home.json("agents --all")).contains(&"ended".into()), true);
        }
        log(run, &format!("loop session.id={id} step=0"));
    }
    let [a, b, c] = processes.each_ref().map(StandIn::pid);
    home.in_both_modes(|| {
        let answer = home.json("agents");
        let mut ties: Vec<_> =
            sessions(&answer).iter().map(|it| json!([it["native_id"], it["pid"], it["host_pid"]])).collect();
        ties.sort_by_key(ToString::to_string);
        let expected =
            json!([["ses_a", a, null], ["ses_behind", null, b], ["ses_served", null, c], ["ses_shown", b, null]]);
        assert_eq!(json!(ties), expected);
        assert_eq!(home.driga("agents kill ses_behind --yes").status, 1);
    });
}

#[test]
fn a_session_that_works_behind_another_is_not_killed_unawares() {
    let home = Home::new();
    let (database, process) = (create(&home, ROOT), StandIn::start(&home, "opencode"));
    for id in ["ses_behind", "ses_shown"] {
        begin(&home, &database, id);
        fire(&home, "opencode", "busy", process.pid(), &json!({"session_id": id}));
    }
    finish(&database, "ses_shown");
    assert_contains(&home.driga("agents kill ses_shown --yes").stderr, &["in the same process", "--force"]);
    home.json("agents kill ses_shown --yes --force");
}

#[test]
fn damage_costs_only_what_it_touches() {
    let mut home = Home::new();
    home.set("XDG_DATA_HOME", home.join("moved").display());
    let database = create(&home, "moved/opencode");
    ["ses_good", "ses_odd", "../../escape"].into_iter().for_each(|id| begin(&home, &database, id));
    let odd = "UPDATE session SET title = x'ff00', time_updated = 'soon', time_created = -1e30 WHERE id = 'ses_odd';
        INSERT INTO message VALUES ('msg_1', 'ses_odd', 9223372036854775807, 9223372036854775807, '{\"role\":');
        INSERT INTO part VALUES ('prt_1', 'msg_ses_odd', 'ses_odd', 0, 9223372036854775807, x'00')";
    database.execute_batch(odd).unwrap();
    home.write("moved/opencode/empty.db", "");
    home.write("moved/opencode/opencode-beta.db", "not a database".repeat(100));
    home.in_both_modes(|| {
        assert_eq!((home.total_tokens(), sessions(&home.json("agents --since all")).len()), (200, 2));
        let gaps = gaps(&home.json("usage --since all"));
        assert_contains(&gaps, &["opencode-beta.db", "not a database"]);
        assert_eq!(gaps.lines().count(), 1, "{gaps}");
    });
}

#[test]
fn the_plugin_never_offers_another_call_with_the_same_id() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/opencode-plugin.mjs");
    let home = Home::new();
    let output = Output::of(home.command("node").arg(script));
    assert_eq!(output.stdout, "first, second, unknown\n", "{output:?}");
}
