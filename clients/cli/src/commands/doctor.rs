use std::process::ExitCode;

use anyhow::Result;
use driga_connect::Connection;
use driga_proto::v1::{
    CheckChatRequest, DiagnoseRequest, DiagnoseResponse, Diagnosis, Finding, Level, SendTestAlertRequest,
};

use super::{config, self_test};
use crate::ask::{ask, own_envelope};
use crate::ui::{CAUTION, DANGER, DIM, GOOD, PLAIN, Ui, span};

#[derive(clap::Args)]
pub struct Args {
    /// Prove that Driga works on this machine, with a stand-in agent in a scratch directory, and send a test alert
    #[arg(long)]
    self_test: bool,
}

pub async fn run(args: Args, ui: &mut Ui) -> Result<ExitCode> {
    let response = if args.self_test { test(ui).await } else { diagnose(ui).await };
    let findings = response.data.as_ref().map_or(&[][..], |data| &data.findings);
    if ui.json {
        ui.json_line(&response);
    } else {
        findings.iter().for_each(|finding| print(ui, finding));
        response.envelope.iter().filter(|_| !args.self_test).for_each(|envelope| ui.footer(envelope, []));
    }
    let has_errors = findings.iter().any(|finding| finding.level() == Level::Error);
    Ok(if has_errors { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

async fn test(ui: &Ui) -> DiagnoseResponse {
    let findings = [self_test::run().await, send_test_alert(ui).await].concat();
    DiagnoseResponse { envelope: Some(own_envelope()), data: Some(Diagnosis { findings, ..Diagnosis::default() }) }
}

/// The running collector sends it, if there is one, because real alerts depend on that collector's environment.
pub async fn send_test_alert(ui: &Ui) -> Vec<Finding> {
    match ask(ui, async |connection| connection.setup().send_test_alert(SendTestAlertRequest {}).await).await {
        Ok(sent) => sent.findings,
        Err(error) => {
            let fix = "Run this in your own terminal. If you did, `driga doctor` says what is wrong";
            vec![finding(Level::Error, "alerts", format!("no test alert was sent: {error:#}"), fix)]
        }
    }
}

async fn diagnose(ui: &Ui) -> DiagnoseResponse {
    let asked = ask(ui, async |connection| connection.setup().diagnose(DiagnoseRequest {}).await).await;
    let chat = if asked.is_ok() { check_chat(ui).await } else { Vec::new() };
    let mut response = asked.unwrap_or_else(|error| unanswered(ui, &error));
    let mismatch = response.envelope.as_ref().and_then(Connection::version_mismatch);
    let findings = &mut response.data.get_or_insert_default().findings;
    findings.extend(chat);
    findings.extend(
        mismatch.map(|message| finding(Level::Warning, "collector", message, "Stop the collector and start it again")),
    );
    response
}

async fn check_chat(ui: &Ui) -> Vec<Finding> {
    match ask(ui, async |connection| connection.asks().check_chat(CheckChatRequest {}).await).await {
        Ok(checked) => checked.findings,
        Err(error) => {
            vec![finding(
                Level::Note,
                "chat",
                format!("not checked: {error:#}"),
                "Run `driga doctor` in your own terminal",
            )]
        }
    }
}

fn finding(level: Level, subject: &str, message: String, fix: &str) -> Finding {
    Finding { level: level.into(), subject: subject.into(), message, fix: Some(fix.into()) }
}

/// When no collector can even start, that is the finding.
fn unanswered(ui: &Ui, error: &anyhow::Error) -> DiagnoseResponse {
    let message = format!("{error:#}");
    let (subject, fix) = match config::is_about_the_file(error, ui) {
        true => ("config", "Correct it with `driga config edit`"),
        false => ("collector", "Install Driga again, so that driga and drigad are of one release"),
    };
    DiagnoseResponse {
        envelope: Some(own_envelope()),
        data: Some(Diagnosis { findings: vec![finding(Level::Error, subject, message, fix)], ..Diagnosis::default() }),
    }
}

fn print(ui: &mut Ui, finding: &Finding) {
    let (style, word) = match finding.level() {
        Level::Ok => (GOOD, "✓ ok"),
        Level::Note | Level::Unspecified => (PLAIN, "· note"),
        Level::Warning => (CAUTION, "! warning"),
        Level::Error => (DANGER, "✗ error"),
    };
    let lead = [span(style, format!("{word:<11}")), span(PLAIN, format!("{:<12}", finding.subject))];
    ui.hanging(&lead, PLAIN, &finding.message);
    if let Some(fix) = &finding.fix {
        ui.hanging(&[span(DIM, format!("{:>25}", "→ "))], DIM, fix);
    }
}
