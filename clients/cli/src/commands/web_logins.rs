//! `driga web logins`, `revoke` and `--logout`.

use anyhow::Result;
use driga_connect::words;
use driga_proto::text::count;
use driga_proto::time;
use driga_proto::v1::{EndLoginsRequest, ListLoginsRequest, RevokeLoginRequest, WebLogin};

use crate::ask::ask;
use crate::table::{self, Column, Row, number, text};
use crate::ui::{BOLD, DIM, GOOD, PLAIN, Ui, span};

const COLUMNS: &[Column] = &[
    text("ID"),
    text("BROWSER").shrinks_to(16),
    text("ADDRESS").shrinks_to(16),
    text("STATE").dispensable(1),
    number("AGE"),
    number("ENDS IN").dispensable(2),
];

fn browser(login: &WebLogin) -> &str {
    login.device.as_deref().unwrap_or("unknown browser")
}

/// Days are rounded to the nearest, so that a new login of seven days does not read as six.
fn time_left(left: time::Millis) -> String {
    words::duration(if left < 2 * time::DAY { left } else { left + time::DAY / 2 })
}

pub async fn list(ui: &mut Ui) -> Result<()> {
    let response = ask(ui, async |connection| connection.web().list_logins(ListLoginsRequest {}).await).await?;
    ui.answer(&response, (&response.envelope, &response.data), |ui, _, view| {
        if view.logins.is_empty() {
            return ui.line(&[span(PLAIN, "No browser is logged in. `driga web` gives a link.")]);
        }
        let now = time::now();
        let rows = view.logins.iter().map(|login| {
            Row::Cells(vec![
                span(BOLD, &login.id),
                span(PLAIN, browser(login)),
                span(PLAIN, &login.origin),
                if login.connected { span(GOOD, "connected") } else { span(DIM, "away") },
                span(PLAIN, words::age(login.created_at, now)),
                span(PLAIN, time_left(login.expires_at.map_or(now, time::millis) - now)),
            ])
        });
        table::print(ui, COLUMNS, true, rows.collect());
    })
}

pub async fn revoke(request: RevokeLoginRequest, ui: &mut Ui) -> Result<()> {
    let response = ask(ui, async |connection| connection.web().revoke_login(request.clone()).await).await?;
    ui.answer(&response, (&response.envelope, &response.data), |ui, _, login| {
        ui.hanging(&[], PLAIN, &format!("Logged out {}: {} at {}", login.id, browser(login), login.origin));
    })
}

pub async fn end_all(ui: &mut Ui) -> Result<()> {
    let response = ask(ui, async |connection| connection.web().end_logins(EndLoginsRequest {}).await).await?;
    ui.answer(&response, (&response.envelope, &response.data), |ui, _, ended| {
        let ports = match ended.proxy_port {
            Some(port) => format!("Only your proxy's port, {port}, stays open, until you remove `web.origins`."),
            None => "The port is closed.".into(),
        };
        ui.hanging(&[], PLAIN, &format!("Ended {}. {ports}", count(ended.logins, "login")));
    })
}
