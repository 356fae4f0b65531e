//! Many watches on one stream.

use std::time::Duration;

use driga_proto::v1::open_channel_response::Event;
use driga_proto::v1::{ChangeChannelRequest, OpenChannelResponse, WatchEnded};
use futures_util::{Stream, StreamExt, stream};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};
use tokio_stream::StreamMap;
use tonic::service::Routes;
use tonic::{Code, Status};

use super::relay;

const HEARTBEAT: Duration = Duration::from_secs(5);
/// A tab has fewer than ten watches, and tabs that show the same view share them.
const MOST_WATCHES: usize = 500;

/// The services, for a tab that is looked at and for one that is not.
#[derive(Clone)]
pub struct Sources {
    pub seen: Routes,
    pub unseen: Routes,
}

struct Channel {
    sources: Sources,
    changes: mpsc::Receiver<ChangeChannelRequest>,
    watches: StreamMap<u32, stream::BoxStream<'static, Event>>,
}

/// A watch is read only when the browser is ready for more, so a slow one skips snapshots.
pub fn events(
    sources: Sources,
    changes: mpsc::Receiver<ChangeChannelRequest>,
) -> impl Stream<Item = Result<OpenChannelResponse, Status>> + Send {
    let channel = Channel { sources, changes, watches: StreamMap::new() };
    stream::try_unfold(channel, async |mut channel| Ok(Some((channel.next().await?, channel))))
}

impl Channel {
    async fn next(&mut self) -> Result<OpenChannelResponse, Status> {
        let heartbeat_at = Instant::now() + HEARTBEAT;
        loop {
            tokio::select! {
                () = sleep_until(heartbeat_at) => return Ok(OpenChannelResponse::default()),
                Some(change) = self.changes.recv() => self.change(change)?,
                Some((watch_id, event)) = self.watches.next() => {
                    return Ok(OpenChannelResponse { watch_id, event: Some(event) });
                }
            }
        }
    }

    fn change(&mut self, change: ChangeChannelRequest) -> Result<(), Status> {
        for id in &change.stop {
            self.watches.remove(id);
        }
        for watch in change.start {
            let routes = if watch.unseen { &self.sources.unseen } else { &self.sources.seen };
            let id = watch.id;
            let events = match self.watches.len() / MOST_WATCHES {
                0 => relay::watch(routes.clone(), watch).boxed(),
                1 => stream::iter([too_many()]).boxed(),
                _ => return Err(Status::resource_exhausted("this channel has far too many watches")),
            };
            self.watches.insert(id, events);
        }
        Ok(())
    }
}

fn too_many() -> Event {
    let message = format!("one browser may follow {MOST_WATCHES} views at once; close some tabs");
    Event::Ended(WatchEnded { code: Code::ResourceExhausted.into(), message })
}
