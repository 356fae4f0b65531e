//! The view that the terminal and web clients draw.

use driga_proto::time::{millis, now};
use driga_proto::v1::{FlowRow, FlowView, State, WatchFlowRequest, WatchFlowResponse};
use serde_json::json;
use tonic::Streaming;

use crate::support::claude::{Claude, REPLY_TOKENS};
use crate::support::{Home, PATIENCE, eventually_eq, inbox};

async fn watch(home: &Home, pace_ms: u32) -> Streaming<WatchFlowResponse> {
    home.connect().await.flow().watch_flow(WatchFlowRequest { query: None, pace_ms }).await.unwrap().into_inner()
}

async fn until(watch: &mut Streaming<WatchFlowResponse>, is_wanted: impl Fn(&FlowView) -> bool) -> FlowView {
    let mut last = FlowView::default();
    let wanted = async {
        while !is_wanted(&last) {
            last = watch.message().await.unwrap().unwrap().data.unwrap();
        }
    };
    assert!(tokio::time::timeout(PATIENCE, wanted).await.is_ok(), "it last showed {last:#?}");
    last
}

fn rows(view: &FlowView) -> Vec<&FlowRow> {
    view.groups.iter().flat_map(|group| &group.rows).collect()
}

fn states(view: &FlowView) -> Vec<State> {
    rows(view).iter().map(|row| row.session.as_ref().unwrap().state()).collect()
}

#[tokio::test]
async fn a_timeline_has_past_turns_and_waits_even_after_a_restart() {
    let home = Home::new();
    let mut claude = Claude::live(&home, 1);
    for (began, ended) in [(20_000, 19_000), (3000, 2400)] {
        claude.age = began;
        claude.prompt("go");
        claude.age = ended;
        claude.say("done");
    }
    claude.age = 600;
    claude.prompt("again");
    claude.age = 300;
    claude.call("a", "Bash", json!({"command": "make"})).status("waiting", Some("permission prompt"));
    let mut collector = home.collect();
    eventually_eq(|| inbox(&home), ["permission"]);
    claude.age = 0;
    claude.result("a", false).status("busy", None);
    eventually_eq(|| inbox(&home).len(), 0);
    collector.signal(rustix::process::Signal::TERM);
    collector.status();

    let _collector = home.collect();
    let view = until(&mut watch(&home, 0).await, |view| view.today.is_some()).await;
    let minutes_ago = |time| (now() - millis(time) + 15_000) / 60_000;
    let spans: Vec<_> = rows(&view)[0].spans.iter().map(|it| (it.state(), minutes_ago(it.from.unwrap()))).collect();
    let (idle, working, waiting) = (State::Idle, State::Working, State::Waiting);
    assert_eq!(spans, [(working, 50), (idle, 40), (working, 10), (waiting, 5), (working, 0)]);
    assert_eq!(rows(&view)[0].spans.last().unwrap().to, None);
    assert_eq!((rows(&view)[0].activity.len(), rows(&view)[0].activity.iter().sum()), (15, 3));
}

#[tokio::test]
async fn rows_keep_their_place_and_a_slow_pace_never_delays_a_change_of_state() {
    let home = Home::new();
    home.git("init -q -b trunk");
    let (mut first, second) = (Claude::live(&home, 1), Claude::live(&home, 2));
    first.age = 60;
    first.prompt("go").say("done");
    second.prompt("go").status("busy", None);
    let _collector = home.collect();
    let mut watch = watch(&home, 3_600_000).await;
    let view = until(&mut watch, |view| view.today.is_some() && view.groups[0].checkout.is_some()).await;
    assert_eq!(view.groups[0].checkout.as_ref().unwrap().branch(), "trunk");
    assert_eq!(states(&view), [State::Idle, State::Working]);

    second.call("a", "Bash", json!({"command": "make"})).status("waiting", Some("permission prompt"));
    let began = std::time::Instant::now();
    let view = until(&mut watch, |view| states(view) == [State::Idle, State::Waiting]).await;
    assert!(began.elapsed().as_secs() < 14, "only the heartbeat brought it");
    assert_eq!(rows(&view)[1].session.as_ref().unwrap().tokens.unwrap().total(), REPLY_TOKENS);
}
