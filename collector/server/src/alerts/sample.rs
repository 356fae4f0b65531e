//! Sends a test alert by each configured route, and waits to say how each went.

use driga_host::{notifications, user_command};
use driga_model::config::Config;
use driga_proto::v1::{Finding, Level};
use serde_json::json;

const SUBJECT: &str = "alerts";
const SUMMARY: &str = "Driga's alerts work";
const MESSAGE: &str = "This is a test. An alert like this one tells you when an agent needs you.";

/// Returns at least one finding.
pub async fn send_test_alert(config: &Config, url: Option<String>) -> Vec<Finding> {
    let (on_desktop, by_command) = tokio::join!(on_desktop(config), by_command(config, url));
    let findings: Vec<_> = on_desktop.into_iter().chain(by_command).collect();
    if !findings.is_empty() {
        return findings;
    }
    let message = "no test alert was sent, because desktop alerts are off and there is no `notify_command`";
    vec![Finding::new(Level::Note, SUBJECT, message, Some("To get alerts, set either with `driga config edit`"))]
}

async fn on_desktop(config: &Config) -> Option<Finding> {
    config.alerts.desktop.then_some(())?;
    if !notifications::is_possible() {
        // With a command of their own, the user does not depend on the desktop.
        let doubt = notifications::doubt().filter(|_| config.notify_command.is_none())?;
        return Some(Finding::new(Level::Warning, SUBJECT, doubt, Some(notifications::advice())));
    }
    Some(match user_command::try_out(notifications::command(SUMMARY, MESSAGE), "").await {
        Ok(()) => Finding::new(Level::Ok, SUBJECT, "sent a test alert to the desktop", Some(notifications::advice())),
        Err(error) => {
            let fix = "Start the collector from your desktop session. With no desktop, set `notify_command`, and \
                       `desktop = false` under [alerts], with `driga config edit`";
            Finding::new(Level::Error, SUBJECT, format!("the desktop's notifier did not work: {error:#}"), Some(fix))
        }
    })
}

async fn by_command(config: &Config, url: Option<String>) -> Option<Finding> {
    let command = user_command::prepare(config.notify_command.as_ref()?);
    let event = json!({"summary": SUMMARY, "message": MESSAGE, "kind": "test", "url": url, "more": []});
    Some(match user_command::try_out(command, &format!("{event}\n")).await {
        Ok(()) => Finding::new(Level::Ok, SUBJECT, "sent a test alert through `notify_command`", None),
        Err(error) => {
            let fix = "Correct it with `driga config edit`";
            Finding::new(Level::Error, SUBJECT, format!("`notify_command` did not work: {error:#}"), Some(fix))
        }
    })
}
