//! What came in over OTLP: a session's totals, and the receiver's condition for `doctor`.

use std::cmp::Reverse;

use driga_model::evidence::telemetry::{Lengths, Totals};
use driga_proto::text::count;
use driga_proto::time::timestamp;
use driga_proto::v1::{ErrorCount, Finding, HookState, Level, Mode, OtlpCounters, Telemetry, Timing, ToolOutcomes};

use crate::context::Context;
use crate::setup::Setup;

pub fn describe(totals: Totals) -> Telemetry {
    let tools = totals.tools.into_iter().map(|(name, tool)| ToolOutcomes {
        name,
        succeeded: tool.succeeded,
        failed: tool.failed,
        rejected: tool.rejected,
        duration: timing(tool.duration),
    });
    let mut tools: Vec<_> = tools.collect();
    tools.sort_by_key(|tool| Reverse(tool.succeeded + tool.failed + tool.rejected));
    let mut errors: Vec<_> = totals.errors.into_iter().map(|(kind, count)| ErrorCount { kind, count }).collect();
    errors.sort_by_key(|error| Reverse(error.count));
    Telemetry {
        received_at: Some(timestamp(totals.received_at)),
        cost_usd: totals.cost_usd,
        requests: totals.requests,
        latency: timing(totals.latency),
        first_token: timing(totals.first_token),
        tools,
        errors,
        turns: timing(totals.turns),
        permission_waits: timing(totals.permission_waits),
    }
}

fn timing(Lengths { count, sum, longest }: Lengths) -> Option<Timing> {
    Some(Timing { count, mean_ms: sum.checked_div(count)?, longest_ms: longest })
}

pub fn counters(context: &Context) -> Option<OtlpCounters> {
    (context.config.intake.otlp && context.mode() == Mode::Collector).then(|| context.collector.otlp.counters())
}

/// Says nothing to someone who does not use OTLP. A port that is in use is a gap, and reported as one.
pub fn findings(context: &Context, setup: &Setup) -> Vec<Finding> {
    let finding = |level, message: String, fix| Finding::new(level, "otlp", message, fix);
    let (is_on, mut findings) = (context.config.intake.otlp, Vec::new());
    if is_on && context.mode() != Mode::Collector {
        let message = "only a running collector receives OTLP".into();
        findings.push(finding(Level::Warning, message, Some(driga_proto::START_A_COLLECTOR)));
    }
    if let Some(address) = context.collector.otlp.listening_on() {
        let OtlpCounters { batches, refused, accepted, duplicates, ignored, rejected, last_refusal } =
            &context.collector.otlp.counters();
        let message = format!(
            "listening on {address}; {} taken and {refused} refused; records: {accepted} accepted, \
             {duplicates} repeated, {ignored} ignored, {rejected} of unknown sessions",
            count(*batches, "request")
        );
        findings.push(finding(Level::Ok, message, None));
        findings.extend(last_refusal.iter().map(|cause| {
            let fix = "If Claude sent it, check `driga hooks status --otlp`";
            finding(Level::Note, format!("the last refusal: {cause}"), Some(fix))
        }));
    }
    let files = setup.export_status().files.into_iter();
    let in_use = files.filter(|file| is_on || matches!(file.state(), HookState::Installed | HookState::Stale));
    findings.extend(in_use.flat_map(|file| file.findings).map(|it| Finding { subject: "otlp".into(), ..it }));
    findings
}
