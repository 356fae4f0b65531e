//! Quota from status lines and rollouts, its inbox items, and what a session that could not go on says.

use driga_proto::time::{self, SECOND};
use serde_json::{Value, json};

use crate::support::claude::Claude;
use crate::support::hook::Hook;
use crate::support::{Home, Output, ago, alerts, assert_contains, eventually_eq, gaps, items, list, sessions, text};

const HOUR: i64 = 3600;

fn from_now(seconds: i64) -> i64 {
    time::now() / SECOND + seconds
}

/// Each window that a command's JSON lists, as "profile minutes percent".
pub fn figures(home: &Home, command: &str) -> Vec<String> {
    let figure = |it: &Value| {
        let account = it["profile"].as_str().unwrap_or(text(&it["agent"]));
        format!("{account} {} {}", it["window_minutes"], it["used_percent"].as_f64().unwrap())
    };
    list(&home.json(command)["data"]["quotas"]).iter().map(figure).collect()
}

/// One Claude process's status line.
struct Line<'a> {
    home: &'a Home,
    pid: u32,
    payload: Value,
}

impl<'a> Line<'a> {
    /// Claude draws the line once before its first request, with no quota.
    fn start(home: &'a Home, pid: u32, root: &str) -> Self {
        let transcript = home.join(root).join("projects/p/s.jsonl");
        let line = Self { home, pid, payload: json!({"session_id": format!("s{pid}"), "transcript_path": transcript}) };
        line.redraw();
        line
    }

    fn report(&mut self, used: impl Into<Value>, resets_at: i64) {
        self.payload["rate_limits"]["five_hour"] = json!({"used_percentage": used.into(), "resets_at": resets_at});
        self.redraw();
    }

    fn redraw(&self) {
        let hook = Hook::start(self.home, &format!("claude StatusLine {}", self.pid), self.payload.to_string());
        assert_eq!(hook.decision(), Value::Null);
    }
}

/// Moves every recorded reading into the past.
fn age_readings(home: &Home, seconds: i64) {
    let path = home.join("data/spool/claude").join(driga_proto::status_line::FILE_NAME);
    let mut all = driga_proto::status_line::parse(&std::fs::read(&path).unwrap());
    all.iter_mut().flat_map(|it| &mut it.windows).for_each(|window| window.read_at -= seconds * SECOND);
    home.write(path, serde_json::to_vec(&all).unwrap());
}

fn codex(home: &Home, root: &str, number: u32, payloads: &[Value]) {
    let id = format!("{number:08x}-0000-7000-8000-000000000000");
    let path = format!("{root}/sessions/2027/01/02/rollout-2027-01-02T00-00-00-{id}.jsonl");
    let row = |kind, payload: &Value| format!("{}\n", json!({"timestamp": ago(0), "type": kind, "payload": payload}));
    let meta = (!home.join(&path).exists()).then(|| row("session_meta", &json!({"id": id, "cwd": home.path})));
    home.append(path, meta.into_iter().chain(payloads.iter().map(|it| row("event_msg", it))).collect::<String>());
}

fn codex_reading(used: u32, resets_at: i64) -> Value {
    let primary = json!({"used_percent": used, "window_minutes": 300, "resets_at": resets_at});
    json!({"type": "token_count", "rate_limits": {"limit_id": "codex", "primary": primary}})
}

fn of_kind(home: &Home, command: &str, kind: &str) -> Vec<Value> {
    items(home, command).into_iter().filter(|item| item["kind"] == kind).collect()
}

#[test]
fn profiles_are_kept_apart_and_each_has_its_pace() {
    let home = Home::new();
    home.configure("[roots]\ncodex = ['~/work/.codex']");
    Line::start(&home, 1, ".claude").report(60.5, from_now(3 * HOUR));
    Line::start(&home, 2, ".claude-work").report(10, from_now(3 * HOUR));
    codex(&home, ".codex", 1, &[codex_reading(30, from_now(HOUR))]);
    codex(&home, "work/.codex", 2, &[codex_reading(70, from_now(-5))]);
    home.in_both_modes(|| {
        let expected = ["claude 300 60.5", "~/.claude-work 300 10", "codex 300 30", "~/work/.codex 300 70"];
        assert_eq!(figures(&home, "usage"), expected);
        let quotas = home.json("usage")["data"]["quotas"].clone();
        let paces: Vec<_> = list(&quotas).iter().map(|it| json!([it["pace"], it["expired"]])).collect();
        assert_eq!(json!(paces), json!([["runs_out", false], ["lasts", false], ["lasts", false], [null, true]]));
        let runs_out_at = text(&quotas[0]["runs_out_at"]).parse::<jiff::Timestamp>().unwrap().as_second();
        assert!((75..85).contains(&((runs_out_at - from_now(0)) / 60)), "{quotas}");

        let status = home.driga("status").stdout;
        assert_contains(
            &status,
            &["claude 5h 60% (resets ", ", runs out ~", "claude (work) 5h 10% ", "on pace to last"],
        );
        assert!(!status.contains("70%") && status.lines().count() == 1, "{status}");
        assert_eq!(home.driga("status --no-quota").stdout, "no agents\n");
        assert_contains(&home.driga("summary").stdout, &["codex (work) 5h quota: reset since the last reading"]);
        for command in ["summary", "usage"] {
            let coloured = Output::of(home.driga_command(command).env("CLICOLOR_FORCE", "1")).stdout;
            assert_contains(&coloured, &["\x1b[35mclaude 5h quota", "\ncodex 5h quota"]);
        }
    });
}

#[test]
fn an_idle_sessions_old_figure_does_not_replace_a_newer_one() {
    let home = Home::new();
    let reset = from_now(HOUR);
    let [mut idle, mut busy] = [1, 2].map(|pid| Line::start(&home, pid, ".claude"));
    idle.report(20, reset);
    age_readings(&home, HOUR);
    busy.report(55, reset);
    age_readings(&home, HOUR);
    idle.redraw();
    assert_eq!(figures(&home, "status"), ["claude 300 55"]);
    // After `/clear`, and in a session that was running before the line was installed.
    idle.payload["session_id"] = "cleared".into();
    idle.redraw();
    Line { pid: 3, payload: idle.payload.clone(), ..idle }.redraw();
    assert_eq!(figures(&home, "status"), ["claude 300 55"]);

    // A larger plan really does lower it, and the old, higher figure must not come back.
    idle.report(11, reset);
    busy.redraw();
    assert_eq!(figures(&home, "status"), ["claude 300 11"]);
    for nonsense in [json!(-1), json!(1_798_912_800), json!("12"), json!(null)] {
        idle.report(nonsense, reset);
        assert_eq!(figures(&home, "status"), ["claude 300 11"]);
    }
    home.write("data/spool/claude/status-line.json", "[{");
    busy.report(1, reset + 5 * HOUR);
    assert_eq!(figures(&home, "status"), ["claude 300 1"]);
}

#[test]
fn each_threshold_makes_one_item_for_each_window_across_restarts() {
    let home = Home::new();
    home.configure("notify_command = 'cat >> ~/alerts'");
    let (mut line, reset) = (Line::start(&home, 1, ".claude"), from_now(HOUR));
    let mut collector = home.collect();
    let warned = |command| -> Vec<String> {
        let shown = |it: &Value| format!("{} {}", text(&it["quota"]["agent"]), it["quota"]["used_percent"]);
        let mut all: Vec<_> = of_kind(&home, command, "quota").iter().map(shown).collect();
        all.sort();
        all
    };
    line.report(79.9, reset);
    assert_eq!(warned("inbox"), [""; 0]);
    line.report(80, reset);
    assert_eq!(alerts(&home, 1)[0]["summary"], "claude has used 80% of its 5h quota");
    line.report(85, reset + 2);
    codex(&home, ".codex", 1, &[codex_reading(96, reset)]);
    eventually_eq(|| warned("inbox"), ["claude 85.0", "codex 96.0"]);
    assert_contains(&home.driga("inbox").stdout, &["! quota", "claude has used 85% of its 5h quota", "resets "]);
    alerts(&home, 2);
    assert_eq!(home.driga("inbox ack --all").status, 0);

    collector.signal(rustix::process::Signal::TERM);
    collector.status();
    collector = home.collect();
    assert_eq!(warned("inbox"), [""; 0]);
    line.report(95, reset);
    eventually_eq(|| warned("inbox"), ["claude 95.0"]);
    assert_eq!(warned("inbox --all"), ["claude 85.0", "claude 95.0", "codex 96.0"]);
    assert_eq!(alerts(&home, 3).len(), 3);
    drop(collector);
}

#[test]
fn a_limited_session_says_when_it_can_go_on_and_the_reset_is_one_item() {
    let home = Home::new();
    let _collector = home.collect();
    let [first, second] = [1, 2].map(|number| Claude::live(&home, number));
    let reset = from_now(5);
    // The first has the time in its own record, and the second only in its profile's quota.
    for (claude, limits) in [(&first, json!({"status": "rejected", "resetsAt": reset})), (&second, Value::Null)] {
        let mut row = claude.row("assistant", json!({"model": "<synthetic>", "content": "You've hit your limit"}));
        (row["isApiErrorMessage"], row["error"], row["quotaLimits"]) = (true.into(), "rate_limit".into(), limits);
        claude.prompt("one").say("Earlier.").prompt("two").write(&row);
    }
    let mut line = Line::start(&home, 1, ".claude");
    line.report(100, reset);
    let times = || sessions(&home.json("agents")).iter().filter(|it| it["limit_resets_at"].is_string()).count();
    eventually_eq(times, 2);

    let freed = || of_kind(&home, "inbox", "quota_reset").iter().map(|it| 1 + list(&it["others"]).len()).collect();
    eventually_eq::<Vec<_>, _>(freed, [2]);
    assert!(from_now(0) >= reset && of_kind(&home, "inbox", "quota").is_empty());
    assert_contains(&home.driga("agents").stdout, &["rate limit has reset"]);
    first.prompt("again");
    eventually_eq::<Vec<_>, _>(freed, [1]);
    second.prompt("again");
    eventually_eq::<Vec<_>, _>(freed, [0; 0]);
    assert_eq!(of_kind(&home, "inbox --all", "quota_reset").len(), 1);

    line.report(80, reset + 5 * HOUR);
    eventually_eq(|| of_kind(&home, "inbox", "quota").len(), 1);
}

#[test]
fn a_failed_session_shows_its_error_and_not_an_earlier_reply() {
    let home = Home::new();
    let (started, said) =
        (json!({"type": "task_started"}), json!({"type": "task_complete", "last_agent_message": "Old"}));
    let error = json!({"message": r#"{"error": {"code": 400, "message": "No such model"}}"#});
    codex(&home, ".codex", 1, &[started.clone(), said.clone(), started.clone()]);
    codex(&home, ".codex", 1, &[json!({"type": "task_complete", "error": error})]);
    let shown = || {
        let view = home.json("agents show 00000001")["data"].take();
        json!([view["error"], view["last_reply"]])
    };
    home.in_both_modes(|| assert_eq!(shown(), json!(["No such model", null])));
    assert!(!home.has_stored("No such model"));
    codex(&home, ".codex", 1, &[started, said]);
    assert_eq!(shown(), json!([null, "Old"]));
}

#[test]
fn a_repeated_request_is_a_retry_until_a_reply_comes() {
    let home = Home::new();
    let claude = Claude::live(&home, 1);
    claude.prompt("go").status("busy", None);
    let request = |digest: &str| json!({"type": "api-request", "requestDigest": digest});
    let attempt = || sessions(&home.json("agents"))[0]["attempt"].as_u64();
    claude.write(&request("a"));
    assert_eq!(attempt(), None);
    claude.write(&request("a")).write(&request("a"));
    assert_contains(&home.driga("agents").stdout, &["retrying, attempt 3"]);
    claude.call("c", "Read", json!({})).result("c", false).write(&request("b"));
    assert_eq!(attempt(), None);
    let mut numbered = claude.row("system", Value::Null);
    (numbered["subtype"], numbered["retryAttempt"]) = ("api_error".into(), 1.into());
    claude.write(&numbered);
    assert_eq!(attempt(), Some(2));

    let mut line = Line::start(&home, 1, ".claude");
    (line.payload["session_id"], line.payload["context_window"]) =
        (json!(claude.id), json!({"context_window_size": 7777}));
    line.redraw();
    assert_eq!(sessions(&home.json("agents"))[0]["context_window"], 7777);
}

#[test]
fn times_are_on_the_readers_clock() {
    let mut home = Home::new();
    let _collector = home.collect();
    let resets_at = from_now(3 * HOUR);
    Line::start(&home, 1, ".claude").report(85, resets_at);
    eventually_eq(|| of_kind(&home, "inbox", "quota").len(), 1);
    home.set("TZ", "JST-9");
    let in_tokyo = jiff::Timestamp::from_second(resets_at + 9 * HOUR).unwrap().strftime("resets %H:%M").to_string();
    for command in ["status", "usage", "inbox"] {
        assert_contains(&home.driga(command).stdout, &[&in_tokyo]);
    }
}

#[test]
#[ignore = "needs tmux"]
fn the_terminals_header_shows_quota_at_eighty_columns() {
    let lab = crate::support::lab::Lab::new();
    let home = &lab.home;
    let _collector = home.collect();
    let top = lab.open("top", &crate::support::driga().to_string_lossy());
    top.shows("collector · live");
    Line::start(home, 1, ".claude").report(60, from_now(3 * HOUR));
    codex(home, ".codex", 1, &[codex_reading(30, from_now(HOUR))]);
    top.shows("claude 5h ━━━━━─── 60% resets ").shows("30% resets ").shows("on pace to last");
    lab.tmux(&["resize-window", "-t", "top", "-x", "80", "-y", "24"]);
    top.shows("claude 5h 60% resets ").shows("runs out ~").shows("codex 5h 30% resets ");

    let mut line = Line::start(home, 2, ".claude");
    line.payload["rate_limits"]["seven_day"] = json!({"used_percentage": 85, "resets_at": from_now(HOUR)});
    line.report(61, from_now(3 * HOUR));
    top.shows("5h 61%").shows("7d 85%");
}

#[test]
fn a_profile_is_known_by_its_status_line_after_its_sessions_have_exited() {
    let home = Home::new();
    let mut claude = Claude::ended(&home, 1);
    claude.transcript = home.join(format!("work/projects/p/{}.jsonl", claude.id));
    claude.say("hi");
    Line::start(&home, 1, "work").report(10, from_now(HOUR));
    home.in_both_modes(|| assert_contains(&gaps(&home.json("usage")), &["the usage in ~/work is left out"]));
    home.configure("[roots]\nclaude = ['~/work']");
    let _collector = home.collect();
    assert_eq!(gaps(&home.json("usage")), "");
}

#[test]
fn each_profile_has_one_reset_item_however_the_time_drifts() {
    let home = Home::new();
    home.configure("[roots]\nclaude = ['~/work']");
    let mut all = [1, 2, 3].map(|number| Claude::ended(&home, number));
    all[2].transcript = home.join(format!("work/projects/p/{}.jsonl", all[2].id));
    all.iter().for_each(|claude| _ = claude.prompt("go"));
    let _collector = home.collect();
    let reset = from_now(3);
    for (claude, reset) in all.iter().zip([reset, reset + 2, reset]) {
        let mut row = claude.row("assistant", json!({"model": "<synthetic>", "content": "You've hit your limit"}));
        let limits = json!({"status": "rejected", "resetsAt": reset});
        (row["isApiErrorMessage"], row["error"], row["quotaLimits"]) = (true.into(), "rate_limit".into(), limits);
        claude.write(&row);
    }
    let freed = || {
        let mut sizes =
            Vec::from_iter(of_kind(&home, "inbox", "quota_reset").iter().map(|it| 1 + list(&it["others"]).len()));
        sizes.sort_unstable();
        sizes
    };
    eventually_eq(freed, [1, 2]);
    all[0].prompt("again");
    eventually_eq(freed, [1, 1]);
    assert_eq!(of_kind(&home, "inbox --all", "quota_reset").len(), 2);
}
