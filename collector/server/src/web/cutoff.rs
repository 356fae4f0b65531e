//! Ends a call when its login is revoked or expires. The gate checks the login only once, as the call begins.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use driga_proto::time;
use hyper::HeaderMap;
use hyper::body::{Body as HttpBody, Frame};
use tokio::time::timeout;
use tokio_util::sync::WaitForCancellationFutureOwned;
use tonic::Status;
use tonic::body::Body;

use super::logins::{LOGGED_OUT, Login};

struct Cutoff {
    /// None once it is over. Dropping it stops the watch.
    answer: Option<Body>,
    login: Login,
    ended: Pin<Box<WaitForCancellationFutureOwned>>,
}

/// None if the login ends first. Otherwise a client could hold a request's body back, and act after it was logged out.
pub async fn unless_logged_out<T>(call: impl Future<Output = T>, login: Login) -> Option<T> {
    let left = Duration::from_millis((login.expires_at - time::now()).try_into().unwrap_or(0));
    timeout(left, login.ended.run_until_cancelled(call)).await.ok()?
}

/// Cuts an answer short, since a watch would otherwise go on for ever.
pub fn while_logged_in(answer: Body, login: Login) -> Body {
    if answer.is_end_stream() {
        return answer;
    }
    Body::new(Cutoff { answer: Some(answer), ended: Box::pin(login.ended.clone().cancelled_owned()), login })
}

impl HttpBody for Cutoff {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let Self { answer, login, ended } = &mut *self;
        let Some(body) = answer else { return Poll::Ready(None) };
        // Goes by the wall clock, which unlike a timer runs on while the machine sleeps. Heartbeats bring it here.
        if ended.as_mut().poll(context).is_ready() || time::now() >= login.expires_at {
            *answer = None;
            let mut trailers = HeaderMap::new();
            let added = Status::unauthenticated(LOGGED_OUT).add_header(&mut trailers);
            return Poll::Ready(Some(added.map(|()| Frame::trailers(trailers))));
        }
        let frame = ready!(Pin::new(body).poll_frame(context));
        if !matches!(&frame, Some(Ok(frame)) if frame.is_data()) {
            *answer = None;
        }
        Poll::Ready(frame)
    }
}
