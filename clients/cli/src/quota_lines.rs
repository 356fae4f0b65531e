//! The quota windows below a summary or a report.

use driga_connect::{quota_words, words};
use driga_proto::time;
use driga_proto::v1::Quota;

use crate::ui::{Ui, style};

pub fn print(ui: &mut Ui, quotas: &[Quota]) {
    if !quotas.is_empty() {
        ui.line(&[]);
    }
    for quota in quotas {
        ui.hanging(&[], style(quota_words::tone(quota)), &words::quota(quota, time::now()));
    }
}
