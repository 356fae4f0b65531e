//! What `driga fleet`, `driga doctor` and the gaps say of paired machines.

use driga_proto::text::count;
use driga_proto::time::{self, Millis, SECOND, timestamp};
use driga_proto::v1::{Finding, FleetView, FleetViewer, Gap, Level, Source};
use driga_proto::{START_A_COLLECTOR, gap};
use tonic::Code;

use crate::fleet::Fleet;
use crate::peer::Peer;
use crate::rpc;

/// A smaller difference between clocks is corrected without being reported.
const NOTABLE_SKEW: Millis = 5 * SECOND;

impl Peer {
    pub fn source(&self) -> Source {
        let observed_at = self.state().notes.heard_at.map(timestamp);
        Source { name: format!("fleet:{}", self.name()), observed_at, paths: Vec::new() }
    }

    /// The peer's own gaps in the views that are followed.
    pub fn followed_gaps(&self) -> Vec<Gap> {
        if self.is_reachable() { self.state().agents.gaps.clone() } else { Vec::new() }
    }

    pub fn link_gap(&self) -> Option<Gap> {
        let (state, name) = (self.state(), self.name());
        if !self.context.is_shared {
            return Some(gap(
                "fleet",
                "paired machines are left out, because no collector is running",
                START_A_COLLECTOR,
            ));
        }
        if let Some(failure) = &state.failure {
            let since = state.notes.heard_at.and_then(|at| jiff::Timestamp::from_millisecond(at).ok());
            let rows = since.map_or("are missing".into(), |since| format!("are stale since {since:.0}"));
            let fix = match failure.code() {
                Code::Unauthenticated | Code::PermissionDenied => {
                    format!("Pair again if you trust it, or run `driga fleet remove {name}`")
                }
                _ => {
                    format!("Check its collector and the network route to {}; Driga keeps trying", self.pairing.address)
                }
            };
            return Some(gap(
                "fleet",
                format!("{name} is unreachable ({}), so its rows {rows}", rpc::cause(failure)),
                fix,
            ));
        }
        (state.notes.skew.abs() >= NOTABLE_SKEW).then(|| {
            let seconds = (state.notes.skew.abs() + SECOND / 2) / SECOND;
            let way = if state.notes.skew > 0 { "ahead" } else { "behind" };
            let message = format!("clock skew: {name} is {seconds} s {way}, and its times are corrected for that");
            gap("fleet", message, "Have both machines keep their clocks by NTP")
        })
    }
}

impl Fleet {
    pub fn view(&self) -> FleetView {
        let (book, connected) = (self.book.borrow().clone(), self.connected.borrow().clone());
        let viewers = book.viewers.iter().map(|viewer| FleetViewer {
            name: viewer.name.clone(),
            fingerprint: viewer.fingerprint.clone(),
            allow_ack: viewer.allow_ack,
            paired_at: Some(timestamp(viewer.paired_at)),
            connected: connected.contains(&viewer.fingerprint),
        });
        FleetView {
            peers: self.peers().iter().map(|peer| peer.describe()).collect(),
            viewers: viewers.collect(),
            listen: book.listen.map(|address| address.to_string()),
            open_invites: book.open_invites(time::now()) as u32,
        }
    }

    /// Says that the pairings could not be read. Every answer carries this gap, since any of them may lack a machine.
    pub fn damage_gap(&self) -> Option<Gap> {
        let fix = "Restore the file, or delete it and pair again; then restart the collector";
        self.damage.as_ref().map(|cause| gap("fleet", format!("no machine is paired: {cause}"), fix))
    }

    pub fn serving_gap(&self) -> Option<Gap> {
        let address = self.book.borrow().listen?;
        if !self.context.is_shared {
            return Some(gap(
                "fleet",
                format!("nothing is served on {address} until a collector runs"),
                START_A_COLLECTOR,
            ));
        }
        let cause = self.serving.borrow().clone()?.1?;
        let fix = "Free the address, or choose another with `driga fleet enroll --listen`; Driga keeps trying";
        Some(gap("fleet", format!("cannot serve on {address}: {cause}"), fix))
    }

    pub fn gaps(&self) -> Vec<Gap> {
        self.serving_gap().into_iter().chain(self.peers().iter().filter_map(|peer| peer.link_gap())).collect()
    }

    /// What works, for `doctor`. Problems are in [`Self::gaps`].
    pub fn findings(&self) -> Vec<Finding> {
        let view = self.view();
        let serving = view.listen.filter(|_| self.serving_gap().is_none()).map(|address| {
            let (viewers, invites) = (count(view.viewers.len(), "viewer"), count(view.open_invites, "open invite"));
            format!("serving on {address} to {viewers}, with {invites}")
        });
        let peers =
            view.peers.iter().filter(|it| it.reachable).map(|it| format!("following {} at {}", it.name, it.address));
        let finding = |message| Finding::new(Level::Ok, "fleet", message, None);
        serving.into_iter().chain(peers).map(finding).collect()
    }
}
