//! Periods, dimensions, projects' names and CSV.

use std::fs;

use driga_proto::time;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use crate::support::claude::Claude;
use crate::support::{Home, assert_contains, eventually_eq, git, list, sessions, text};

fn reply(claude: &Claude, at: &str, branch: &str) {
    let mut row = claude.reply_row(json!({"type": "text", "text": "hi"}));
    (row["timestamp"], row["gitBranch"]) = (at.into(), branch.into());
    claude.write(&row);
}

fn working_in<'a>(home: &'a Home, number: u32, directory: &str) -> Claude<'a> {
    let mut claude = Claude::ended(home, number);
    claude.cwd = home.join(directory);
    claude
}

/// Each row as its keys, without directories, and its number of requests.
fn rows(home: &Home, options: &str) -> Vec<String> {
    let describe = |row: &Value| {
        let keys = [&row["key"], &row["then_key"]].into_iter().filter_map(|key| key.as_str()?.rsplit('/').next());
        format!("{} {}", keys.collect::<Vec<_>>().join(" "), row["requests"])
    };
    list(&home.json(&format!("usage {options}"))["data"]["rows"]).iter().map(describe).collect()
}

#[test]
fn december_by_project_is_one_command_in_a_half_hour_zone() {
    let mut home = Home::new();
    home.set("TZ", "IST-5:30");
    let [api, web] = [(1, "api"), (2, "web")].map(|(number, name)| working_in(&home, number, name));
    ["2025-11-30T18:29:59Z", "2025-11-30T18:30:00Z"].iter().for_each(|at| reply(&api, at, "main"));
    ["2025-12-07T18:30:00Z", "2025-12-31T18:29:59Z", "2025-12-31T18:30:00Z"]
        .iter()
        .for_each(|at| reply(&web, at, "main"));
    home.in_both_modes(|| {
        let december = "--since 2025-12 --until 2025-12";
        assert_eq!(rows(&home, &format!("{december} --by project")), ["web 2", "api 1"]);
        assert_eq!(rows(&home, "--since 2025-12-01 --until 2025-12-31 --by project"), ["web 2", "api 1"]);
        assert_eq!(
            rows(&home, &format!("{december} --by project,day")),
            ["web 2025-12-08 1", "web 2025-12-31 1", "api 2025-12-01 1"]
        );
        assert_eq!(rows(&home, "--since all --by month,project"), ["2025-11 api 1", "2025-12 web 2", "2025-12 api 1", "2026-01 web 1"]);
        assert_eq!(rows(&home, &format!("{december} --by week")), ["2025-12-01 1", "2025-12-08 1", "2025-12-29 1"]);
        assert_eq!(rows(&home, "--until 2025-12 --by project"), ["web 2", "api 1"]);
        assert_eq!(rows(&home, "--until 2025-12-30 --by agent"), ["claude 2"]);
        assert_eq!(rows(&home, "--since all --until 2025-12-31T18:29:59.500Z --by agent"), ["claude 4"]);

        let answer = home.json(&format!("usage {december} --by week"));
        let period = json!({
            "since": "2025-11-30T18:30:00Z", "until": "2025-12-31T18:30:00Z", "first_day": "2025-12-01",
            "last_day": "2025-12-31", "days": 31, "time_zone": "UTC+05:30", "description": "2025-12-01 to 2025-12-31 (31 days)",
        });
        assert_eq!(answer["data"]["period"], period);
        let labels: Vec<_> = list(&answer["data"]["rows"]).iter().map(|row| row["label"].as_str()).collect();
        assert_eq!(labels, [None, None, Some("to 2025-12-31")]);
        assert_contains(&home.driga(&format!("usage {december}")).stdout, &["2025-12-01 to 2025-12-31 (31 days)"]);
    });
}

#[test]
fn a_day_of_twenty_five_hours_is_one_row() {
    let mut home = Home::new();
    home.set("TZ", "EST5EDT,M3.2.0,M11.1.0");
    let claude = Claude::ended(&home, 1);
    for at in ["2025-11-02T03:59:59Z", "2025-11-02T04:00:00Z", "2025-11-03T04:59:59Z", "2025-11-03T05:00:00Z"] {
        reply(&claude, at, "main");
    }
    home.in_both_modes(|| {
        assert_eq!(rows(&home, "--since all"), ["2025-11-01 1", "2025-11-02 2", "2025-11-03 1"]);
        assert_eq!(rows(&home, "--since 2025-11-02 --until 2025-11-02"), ["2025-11-02 2"]);
    });
}

#[test]
fn thirty_days_cost_the_same_everywhere_in_the_clients_zone() {
    let mut home = git::home();
    git::script(&home, "repo api");
    let _collector = home.collect();
    // It is near noon in this zone, so the day cannot change during the test. The collector stays on UTC.
    let rule = format!("ZZZ{}:30", time::now() % time::DAY / time::HOUR - 12);
    let today = jiff::Timestamp::now().to_zoned_datetime(TimeZone::posix(&rule).unwrap()).start_of_day().unwrap();
    home.set("TZ", rule);
    let claude = working_in(&home, 1, "code/api");
    for (days, seconds) in [(29, 1), (29, 0), (6, 1), (6, 0), (0, 0)] {
        let at = today.timestamp() - jiff::SignedDuration::from_secs(days * 86_400 + seconds);
        reply(&claude, &at.to_string(), "main");
    }
    eventually_eq(|| rows(&home, "--by project"), ["api 4"]);
    assert_eq!(rows(&home, "--by project --since 30d"), ["api 4"]);
    assert_eq!(rows(&home, "--by project --since 7d"), ["api 2"]);
    let (usage, projects) = (home.json("usage")["data"].take(), git::settled(&home, "projects"));
    assert_eq!(projects["projects"][0]["cost_usd"], usage["total"]["cost_usd"]);
    assert_eq!((&projects["period"], &usage["period"]["days"]), (&usage["period"], &json!(30)));
}

#[test]
fn each_request_counts_for_the_branch_it_was_made_on() {
    let home = Home::new();
    let [moving, staying] = [1, 2].map(|number| Claude::ended(&home, number));
    for (time, branch) in
        [("09:50", "main"), ("10:01", "main"), ("10:02", "fix"), ("10:03", "HEAD"), ("10:04", "fix"), ("11:00", "fix")]
    {
        reply(&moving, &format!("2025-12-01T{time}:00Z"), branch);
    }
    ["2025-12-01T10:02:00Z", "2025-12-02T10:02:00Z"].iter().for_each(|at| reply(&staying, at, "main"));
    home.in_both_modes(|| {
        assert_eq!(rows(&home, "--since all --by branch"), ["main 4", "fix 3", "unknown 1"]);
        assert_eq!(
            rows(&home, "--since 2025-12-01T10:03:30Z --by day,branch"),
            ["2025-12-01 fix 2", "2025-12-02 main 1"]
        );
    });
}

#[test]
fn a_removed_worktree_keeps_its_project_and_its_names() {
    let home = git::home();
    git::script(&home, "repo api; git -C api worktree add -q ../login");
    working_in(&home, 1, "code/api").say("one");
    let in_worktree = working_in(&home, 2, "code/login");
    in_worktree.say("one").say("two");
    let check = |in_login: u32| {
        assert_eq!(rows(&home, "--by project"), [format!("api {}", in_login + 1)]);
        for (name, requests) in
            [("api", in_login + 1), ("~/code/api", in_login + 1), ("login", in_login), ("api (login)", in_login)]
        {
            let answer = crate::support::Output::of(home.driga_command("usage --json --project").arg(name)).json();
            assert_eq!(answer["data"]["total"]["requests"], requests, "{name}");
        }
        let ended = home.json("agents --all --project login");
        assert!(!sessions(&ended).is_empty() && sessions(&ended).iter().all(|it| it["project"]["name"] == "api"));
    };
    home.in_both_modes(|| {
        check(2);
        assert_eq!(git::settled(&home, "projects --project login")["projects"][0]["name"], "api");
    });

    git::script(&home, "git -C api worktree remove ../login");
    // This one is first seen after its directory has gone.
    working_in(&home, 3, "code/login").say("one");
    let _collector = home.collect();
    check(3);
    assert_eq!(rows(&home, "--by project --project ~/code/login"), ["api 3"]);

    git::script(&home, "repo login");
    in_worktree.say("three");
    working_in(&home, 4, "code/login").say("one");
    eventually_eq(|| rows(&home, "--by project"), ["api 5", "login 1"]);
}

#[test]
fn a_worktree_that_went_unseen_counts_with_the_repository_that_the_evidence_names() {
    let home = git::home();
    git::script(
        &home,
        "repo api; for place in ../api-deleted .claude/worktrees/inner ../api.worktrees/outer; do
            git -C api worktree add -q $place
        done
        git -C api worktree remove .claude/worktrees/inner; git -C api worktree remove ../api.worktrees/outer
        rm -r api-deleted",
    );
    let places = ["api-deleted/src", "api/.claude/worktrees/inner", "api.worktrees/outer", "api-unrelated"];
    for (number, place) in (1..).zip(places) {
        let mut claude = Claude::ended(&home, number);
        claude.cwd = home.join("code").join(place);
        claude.say("one");
    }
    home.in_both_modes(|| {
        assert_eq!(rows(&home, "--by project"), ["api 3", "api-unrelated 1"]);
        for name in ["api-deleted", "inner", "outer"] {
            assert_eq!(rows(&home, &format!("--by project --project {name}")), ["api 1"]);
        }
    });
}

#[test]
fn a_session_stored_without_a_project_gets_one_even_if_its_file_is_gone() {
    let home = git::home();
    git::script(&home, "repo api; git -C api worktree add -q ../login");
    let claude = working_in(&home, 1, "code/login");
    claude.say("one");
    let run_collector = |check: &dyn Fn()| {
        let mut collector = home.collect();
        check();
        collector.signal(rustix::process::Signal::TERM);
        assert_eq!(collector.status(), Some(0));
    };
    let counts_for_api = || assert_eq!(rows(&home, "--by project"), ["api 1"]);
    run_collector(&counts_for_api);
    fs::remove_file(&claude.transcript).unwrap();
    let database = || rusqlite::Connection::open(home.join("data/driga.db")).unwrap();
    assert_eq!(database().execute("DELETE FROM session_projects", []), Ok(1));
    run_collector(&counts_for_api);
    git::script(&home, "git -C api worktree remove ../login");
    run_collector(&counts_for_api);
}

#[test]
fn a_report_says_when_it_lacks_a_stopped_collectors_totals() {
    let home = Home::new();
    let [kept, deleted] = [1, 2].map(|number| Claude::ended(&home, number));
    kept.say("one");
    deleted.say("one");
    assert_eq!(home.driga("usage").stderr, "");
    let mut collector = home.collect();
    assert_eq!(rows(&home, "--by agent"), ["claude 2"]);
    fs::remove_file(&deleted.transcript).unwrap();
    assert_eq!(home.driga("usage").stderr, "");
    collector.signal(rustix::process::Signal::TERM);
    assert_eq!(collector.status(), Some(0));

    assert_eq!(rows(&home, "--by agent"), ["claude 1"]);
    for command in ["usage", "usage --csv", "projects"] {
        assert_contains(&home.driga(command).stderr, &["history: no collector is running", "`driga setup`"]);
    }
}

#[test]
fn two_projects_of_one_name_are_never_added_up() {
    let home = git::home();
    git::script(&home, "repo web; repo api; mkdir acme; mv api acme; repo api");
    working_in(&home, 1, "code/acme/api").say("one");
    working_in(&home, 2, "code/api").say("one").say("two");
    working_in(&home, 3, "code/web").say("one");
    home.in_both_modes(|| {
        git::settled(&home, "projects");
        for command in ["usage", "usage --csv", "agents --all", "projects"] {
            let output = home.driga(&format!("{command} --project api"));
            assert_eq!((output.status, &*output.stdout), (1, ""), "{command}");
            assert_contains(&output.stderr, &["names 2 projects", "~/code/acme/api", "~/code/api"]);
        }
        assert_contains(&home.driga("projects").stdout, &["\n~/code/acme/api ", "\n~/code/api ", "\nweb "]);
        for (label, row) in [("~/code/acme/api", "api 1"), ("~/code/api", "api 2"), ("web", "web 1")] {
            assert_eq!(rows(&home, &format!("--by project --project {label}")), [row]);
            assert_contains(
                &home.driga(&format!("usage --project {label}")).stdout,
                &[&format!("only project {label}")],
            );
        }
        assert_eq!(home.json("usage --project web")["data"]["project"], "web");
        assert_contains(&home.driga("usage --project web --csv").stdout, &[",UTC,web\r\n"]);
    });
}

#[test]
fn a_request_dated_after_the_period_is_left_out_and_named() {
    let home = Home::new();
    let claude = Claude::ended(&home, 1);
    claude.say("now");
    reply(&claude, &(jiff::Timestamp::now() + jiff::SignedDuration::from_hours(72)).to_string(), "main");
    home.in_both_modes(|| {
        for period in ["", "--since all", "--since 90m"] {
            assert_eq!(rows(&home, &format!("--by agent {period}")), ["claude 1"]);
            assert_contains(&home.driga(&format!("usage {period}")).stderr, &["1 request dated in the future"]);
        }
        assert_eq!(rows(&home, "--by agent --since all --until 2999-01"), ["claude 2"]);
    });
}

#[test]
fn wrong_projects_periods_and_dimensions_are_refused() {
    let home = git::home();
    git::script(&home, "repo idle");
    reply(&working_in(&home, 1, "ancient"), "2020-01-01T00:00:00Z", "main");
    home.in_both_modes(|| {
        for command in ["usage", "usage --csv", "agents", "inbox", "projects", "prompts", "watch"] {
            let output = home.driga(&format!("{command} --project ancent"));
            assert_eq!((output.status, &*output.stdout), (1, ""), "{command}");
            assert_contains(&output.stderr, &["no project is known as \"ancent\"", "ancient, idle"]);
        }
        assert_eq!(home.driga("usage --project /no/such/place").status, 1);
        for known in ["ancient", "idle", "."] {
            assert_contains(
                &home.driga(&format!("usage --project {known}")).stdout,
                &["No model requests in", "(30 days)"],
            );
        }
    });
    for (options, status, words) in [
        ("--since 2025-12-02 --until 2025-12-01", 1, "ends (2025-12-01) before it begins (2025-12-02)"),
        ("--since 2999-02", 1, "begins in the future"),
        ("--since 1969-12 --until 1969-12", 1, "ends before 1970"),
        ("--until all", 2, "can only start"),
        ("--by day,day", 2, "two that differ"),
        ("--by day,model,agent", 2, "two that differ"),
        ("--csv --json", 2, "cannot be used"),
    ] {
        let output = home.driga(&format!("usage {options}"));
        assert_eq!(output.status, status, "{options}");
        assert_contains(&output.stderr, &[words]);
    }
}

#[test]
fn csv_has_the_reports_figures_and_no_formula() {
    let home = Home::new();
    let claude = working_in(&home, 1, "=cmd");
    reply(claude.title("a \"b\", c;=1+1"), "2025-12-01T10:00:00Z", "@SUM(A1)");
    let answer = home.json("usage --since all --by session");
    let (id, machine) = (text(&answer["data"]["rows"][0]["key"]), text(&answer["data"]["rows"][0]["machines"][0]));
    let csv = |by: &str| home.driga(&format!("usage --since 2025-12 --until 2025-12 --csv --by {by}")).stdout;
    assert_eq!(
        csv("session,branch"),
        format!(
            "session,session_name,branch,requests,input,output,cache_read,cache_write,tokens,cost_usd,unpriced_tokens,\
             machines,missing_machines,period_start,period_end,time_zone,project_filter\r\n\
             {id},\"claude · =cmd · a \"\"b\"\", c;'=1+1\",'@SUM(A1),1,100,20,400,30,550,0.001030,0,\
             {machine},,2025-12-01,2025-12-31,UTC,\r\n"
        )
    );
    assert_contains(&csv("project"), &["/=cmd,'=cmd,1,"]);
}
