//! Offers one of Claude's prompts to the collector, and prints the decision if one comes.

use std::io::{self, Write};
use std::time::Duration;

use driga_connect::{Connection, reader_gone};
use driga_proto::paths::Paths;
use driga_proto::v1::OfferRequest;
use tokio::time::timeout;

/// The collector sends a heartbeat every second.
const SILENCE: Duration = Duration::from_secs(3);

pub fn offer(paths: &Paths, payload: Vec<u8>) {
    let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_all().build() else { return };
    let decision = runtime.block_on(async {
        tokio::select! {
            decision = await_decision(paths, payload) => decision,
            // Claude was killed, and sends no signal.
            () = reader_gone() => None,
        }
    });
    if let Some(decision) = decision {
        let _ = writeln!(io::stdout(), "{decision}");
    }
    runtime.shutdown_background();
}

async fn await_decision(paths: &Paths, payload: Vec<u8>) -> Option<String> {
    let request = OfferRequest { payload, entrypoint: std::env::var("CLAUDE_CODE_ENTRYPOINT").unwrap_or_default() };
    let start = async { Connection::shared(paths).await?.prompts().offer(request).await.ok() };
    let mut answers = timeout(SILENCE, start).await.ok()??.into_inner();
    loop {
        if let Some(output) = timeout(SILENCE, answers.message()).await.ok()?.ok()??.output {
            return Some(output);
        }
    }
}
