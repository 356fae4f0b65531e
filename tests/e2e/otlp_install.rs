//! `driga hooks … --otlp`.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Home, assert_contains};

const SETTINGS: &str = ".claude/settings.json";
const INSTALL: &str = "hooks install --otlp claude --yes";

fn settings(home: &Home) -> String {
    fs::read_to_string(home.join(SETTINGS)).unwrap()
}

fn env(home: &Home) -> Value {
    serde_json::from_str::<Value>(&settings(home)).unwrap()["env"].clone()
}

fn state(home: &Home, flag: &str) -> Value {
    home.json(&format!("hooks status {flag}"))["data"]["files"][0]["state"].clone()
}

#[test]
fn installing_sets_only_the_documented_variables() {
    let home = Home::new();
    home.write(SETTINGS, "{}");
    let dry = home.driga("hooks install --otlp claude --dry-run");
    assert_contains(&dry.stdout, &["OTEL_LOGS_EXPORTER"]);
    assert_contains(&dry.stderr, &["[intake]", "off"]);
    assert_eq!((settings(&home), state(&home, "--otlp")), ("{}".into(), json!("missing")));

    let logs = json!({
        "CLAUDE_CODE_ENABLE_TELEMETRY": "1", "OTEL_LOGS_EXPORTER": "otlp", "OTEL_METRICS_EXPORTER": "none",
        "OTEL_TRACES_EXPORTER": "none", "OTEL_EXPORTER_OTLP_PROTOCOL": "http/json",
        "OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:7418",
    });
    let mut traces = logs.clone();
    (traces["OTEL_TRACES_EXPORTER"], traces["CLAUDE_CODE_ENHANCED_TELEMETRY_BETA"]) = (json!("otlp"), json!("1"));
    for (flag, expected) in [("--traces", traces), ("", logs)] {
        home.json(&format!("{INSTALL} {flag}"));
        assert_eq!((env(&home), state(&home, "--otlp")), (expected, json!("installed")));
    }
    assert_eq!(state(&home, ""), "missing");
    assert_eq!(home.json(INSTALL)["data"]["changes"][0]["diff"], Value::Null);

    home.configure("[intake]\notlp = true\nlisten = '127.0.0.1:7500'");
    assert_eq!(state(&home, "--otlp"), "stale");
    assert_eq!(home.json(INSTALL)["data"]["changes"][0]["warnings"], json!([]));
    assert_eq!(env(&home)["OTEL_EXPORTER_OTLP_ENDPOINT"], "http://127.0.0.1:7500");
    assert_contains(&home.driga("hooks install --otlp codex --yes").stderr, &["only from claude"]);
}

#[test]
fn uninstalling_in_any_order_restores_the_exact_bytes() {
    let (export, hooks) = ("install --otlp", "install claude");
    for original in [None, Some(r#"{"env": {}}"#), Some("{\r\n\t\"env\": {\"A\": \"b\"},\r\n\t\"model\": \"x\"\r\n}")] {
        for steps in [
            &[export, "uninstall --otlp"][..],
            &[hooks, export, "uninstall"],
            &[export, hooks, "uninstall --otlp", "uninstall"],
        ] {
            let home = Home::new();
            let files = Vec::from_iter(original.map(|text| home.write(SETTINGS, text)));
            for (index, step) in steps.iter().enumerate() {
                if index == 3 {
                    assert_eq!((state(&home, ""), state(&home, "--otlp")), (json!("installed"), json!("missing")));
                }
                home.json(&format!("hooks {step} --yes"));
            }
            assert_eq!(home.files(".claude"), files, "{original:?} {steps:?}");
            assert_eq!(fs::read_to_string(home.join(SETTINGS)).ok().as_deref(), original, "{steps:?}");
        }
    }
}

#[test]
fn the_users_own_telemetry_is_neither_replaced_nor_removed() {
    let mut home = Home::new();
    home.json(INSTALL);
    let elsewhere = settings(&home).replace("7418", "4318");
    home.write(SETTINGS, settings(&home).replacen("\"OTEL_LOGS", "\"MINE\": \"1\", \"OTEL_LOGS", 1));
    home.json("hooks uninstall --yes");
    assert_eq!(env(&home), json!({"MINE": "1"}));

    for own in [&elsewhere, r#"{"env": {"OTEL_LOG_USER_PROMPTS": "1"}}"#, r#"{"otelHeadersHelper": "x"}"#] {
        home.write(SETTINGS, own);
        let refused = home.driga(INSTALL);
        assert_eq!((refused.status, state(&home, "--otlp")), (1, json!("foreign")));
        assert_contains(&refused.stderr, &["already configured in that file"]);
        home.json("hooks uninstall --yes");
        assert_eq!(settings(&home), own);
    }
    home.write(SETTINGS, "{}");
    home.set("OTEL_EXPORTER_OTLP_HEADERS", "secret-value");
    let refused = home.driga(INSTALL);
    assert_contains(&refused.stderr, &["the environment", "OTEL_EXPORTER_OTLP_HEADERS"]);
    assert_eq!((refused.status, refused.stderr.contains("secret-value"), settings(&home)), (1, false, "{}".into()));
}
