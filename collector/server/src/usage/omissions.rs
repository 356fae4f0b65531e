//! Gaps for the requests that a report leaves out although they were recorded.

use anyhow::Result;
use driga_proto::gap;
use driga_proto::period::Period;
use driga_proto::text::count;
use driga_proto::time::Millis;
use driga_proto::v1::{Gap, Mode};
use driga_store::Requests;

use crate::data_dir::DATABASE;
use crate::records::Records;

pub fn omission_gaps(records: &Records, period: &Period) -> Result<impl Iterator<Item = Gap> + use<>> {
    Ok(unread_database(records).into_iter().chain(future_requests(records, period)?))
}

/// The command line prints only a gap's message, so the message names the fix too.
fn unread_database(records: &Records) -> Option<Gap> {
    let message = "no collector is running, so the stored totals of sessions whose transcripts were deleted are \
        left out; run `driga setup`";
    let is_unread = records.mode() == Mode::Snapshot && records.paths().data_dir.join(DATABASE).exists();
    is_unread.then(|| gap("history", message, "Start the collector, and ask again"))
}

fn future_requests(records: &Records, period: &Period) -> Result<Option<Gap>> {
    let mut requests = 0;
    if period.until.is_none() {
        let later = Requests::Between(period.span().end, Millis::MAX);
        records.history.read(|reader| reader.spend(later, &mut |spend| requests += spend.requests))?;
    }
    let message = format!(
        "left out {} dated in the future; choose a later end date to include that time",
        count(requests, "request")
    );
    Ok((requests > 0).then(|| gap("clock", message, "Check the clock of the machine that the agent runs on")))
}
