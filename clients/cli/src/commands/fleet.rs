use std::io::{self, BufRead, Read, Write};

use anyhow::{Context, Result};
use driga_connect::words;
use driga_proto::text::{count, visible};
use driga_proto::time;
use driga_proto::v1::{
    AddPeerRequest, EnrollRequest, FleetPeer, FleetView, GetFleetRequest, RemovePeerRequest, RevokeViewerRequest,
};

use crate::ask::ask;
use crate::table::{self, Column, Row, number, text};
use crate::ui::{BOLD, CAUTION, DIM, GOOD, PLAIN, Ui, span};

const PEERS: &[Column] = &[
    text("WATCHING"),
    text("STATE"),
    text("ADDRESS").shrinks_to(16),
    text("GRANT"),
    number("PAIRED").dispensable(1),
    text("FINGERPRINT").dispensable(2),
];
const VIEWERS: &[Column] = &[
    text("WATCHED BY"),
    text("STATE"),
    text("GRANT"),
    number("PAIRED").dispensable(1),
    text("FINGERPRINT").dispensable(2),
];
const LONGEST_INPUT: u64 = 4096;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the machines that this one watches, and those that watch it (the default)
    List,
    /// Let another machine watch this one: turn serving on, and print an invite that works once within ten minutes
    Enroll {
        /// The IP address and port to serve on, such as 10.0.0.7:7419. Needed the first time
        #[arg(long, value_name = "ADDR")]
        listen: Option<String>,

        /// Also let that machine acknowledge inbox items
        #[arg(long)]
        allow_ack: bool,
    },
    /// Watch the machine that printed an invite
    Add {
        /// The line from `driga fleet enroll`, or - to read it from standard input
        invite: String,

        /// What to call the machine here [default: its host name]
        #[arg(long)]
        name: Option<String>,

        /// The host and port to dial in place of the invite's, as for a tunnel
        #[arg(long, value_name = "ADDR")]
        address: Option<String>,
    },
    /// Stop watching a machine, and forget what it reported
    Remove {
        /// Its name in `driga fleet list`
        name: String,
    },
    /// Stop a machine from watching this one, at once
    Revoke {
        /// Its name in `driga fleet list`
        #[arg(required_unless_present = "all")]
        name: Option<String>,

        /// Revoke every viewer and open invite, and stop serving
        #[arg(long, conflicts_with = "name")]
        all: bool,
    },
}

pub async fn run(args: Args, ui: &mut Ui) -> Result<()> {
    match args.command.unwrap_or(Command::List) {
        Command::List => list(ui).await,
        Command::Enroll { listen, allow_ack } => enroll(EnrollRequest { listen, allow_ack }, ui).await,
        Command::Add { invite, name, address } => add(AddPeerRequest { invite, name, address }, ui).await,
        Command::Remove { name } => remove(RemovePeerRequest { name }, ui).await,
        Command::Revoke { name, all } => revoke(RevokeViewerRequest { name: name.unwrap_or_default(), all }, ui).await,
    }
}

fn grant(allow_ack: bool) -> &'static str {
    if allow_ack { "read and acknowledge" } else { "read only" }
}

async fn list(ui: &mut Ui) -> Result<()> {
    let response = ask(ui, async |connection| connection.fleet().get_fleet(GetFleetRequest {}).await).await?;
    ui.answer(&response, (&response.envelope, &response.data), |ui, envelope, view| {
        print(ui, view);
        let serving = view
            .listen
            .as_ref()
            .map_or("this machine is not shared".into(), |address| format!("this machine is shared on {address}"));
        let invites = (view.open_invites > 0).then(|| count(view.open_invites, "open invite"));
        ui.footer(envelope, [serving].into_iter().chain(invites));
    })
}

fn print(ui: &mut Ui, FleetView { peers, viewers, .. }: &FleetView) {
    let paired = |at, fingerprint| [span(PLAIN, words::age(at, time::now())), span(DIM, format!("{fingerprint:.12}"))];
    if peers.is_empty() && viewers.is_empty() {
        ui.line(&[span(BOLD, "No machines are paired.")]);
        ui.hanging(
            &[],
            PLAIN,
            "To watch another machine, run `driga fleet enroll --listen ADDR` there, and `driga fleet add INVITE` here.",
        );
    }
    if !peers.is_empty() {
        let rows = peers.iter().map(|peer| {
            let state = span(if peer.reachable { GOOD } else { CAUTION }, state(peer));
            let cells = [span(BOLD, &peer.name), state, span(PLAIN, &peer.address), span(PLAIN, grant(peer.allow_ack))];
            Row::Cells(cells.into_iter().chain(paired(peer.paired_at, &peer.fingerprint)).collect())
        });
        table::print(ui, PEERS, true, rows.collect());
    }
    if !viewers.is_empty() {
        (!peers.is_empty()).then(|| ui.line(&[]));
        let rows = viewers.iter().map(|viewer| {
            let state = if viewer.connected { span(GOOD, "connected") } else { span(DIM, "not connected") };
            let cells = [span(BOLD, &viewer.name), state, span(PLAIN, grant(viewer.allow_ack))];
            Row::Cells(cells.into_iter().chain(paired(viewer.paired_at, &viewer.fingerprint)).collect())
        });
        table::print(ui, VIEWERS, true, rows.collect());
    }
}

fn state(peer: &FleetPeer) -> String {
    let parts = [
        Some(if peer.reachable { "reachable" } else { "unreachable" }.into()),
        words::stale(peer.heard_at.filter(|_| !peer.reachable), time::now()),
        (peer.acks_pending > 0).then(|| format!("{} pending", count(peer.acks_pending, "ack"))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// Standard output holds the invite and nothing else, so that it can be piped.
async fn enroll(request: EnrollRequest, ui: &mut Ui) -> Result<()> {
    let response = ask(ui, async |connection| connection.fleet().enroll(request.clone()).await).await?;
    ui.answer(&response, (&response.envelope, &response.data), |ui, _, enrolled| {
        let _ = writeln!(
            io::stderr(),
            "Serving on {}. On the viewer, run `driga fleet add` with this invite ({}).\n\
             It works once, within ten minutes, for whoever has it.",
            visible(&enrolled.listen),
            grant(enrolled.allow_ack),
        );
        ui.line(&[span(PLAIN, &enrolled.invite)]);
    })
}

async fn add(mut request: AddPeerRequest, ui: &mut Ui) -> Result<()> {
    if request.invite == "-" {
        // One line, since a terminal's input does not end after a paste.
        let mut lines = io::stdin().lock().take(LONGEST_INPUT).lines();
        let line = lines.find(|line| !line.as_ref().is_ok_and(|line| line.trim().is_empty()));
        request.invite = line.transpose().context("cannot read the invite")?.unwrap_or_default();
    }
    let response = ask(ui, async |connection| connection.fleet().add_peer(request.clone()).await).await?;
    ui.answer(&response, (&response.envelope, &response.data), |ui, _, peer| {
        let line = format!("Paired with {} at {}. Grant: {}.", peer.name, peer.address, grant(peer.allow_ack));
        ui.hanging(&[], PLAIN, &line);
    })
}

async fn remove(request: RemovePeerRequest, ui: &mut Ui) -> Result<()> {
    let response = ask(ui, async |connection| connection.fleet().remove_peer(request.clone()).await).await?;
    ui.answer(&response, (&response.envelope, &response.data), |ui, _, _| {
        let line = format!(
            "Removed {0}. {0} still lets this machine watch it, until you run `driga fleet revoke` on {0}.",
            request.name
        );
        ui.hanging(&[], PLAIN, &line);
    })
}

async fn revoke(request: RevokeViewerRequest, ui: &mut Ui) -> Result<()> {
    let response = ask(ui, async |connection| connection.fleet().revoke_viewer(request.clone()).await).await?;
    ui.answer(&response, (&response.envelope, &response.data), |ui, _, revoked| {
        let done = match revoked.names.join(", ") {
            names if names.is_empty() => "There was no viewer to revoke".into(),
            names => format!("Revoked {names}"),
        };
        ui.hanging(&[], PLAIN, &format!("{done}.{}", if request.all { " Serving is off." } else { "" }));
    })
}
