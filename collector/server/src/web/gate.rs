//! Every request from a browser passes here: Host, then for a call its Origin and its login.

use std::borrow::Cow;
use std::convert::Infallible;
use std::time::Duration;

use bytes::Bytes;
use driga_proto::time;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::header::{CACHE_CONTROL, CONTENT_TYPE, HeaderValue, ORIGIN};
use hyper::{Method, Request, Response, StatusCode};
use tokio::time::timeout;
use tonic::body::Body;
use tonic::service::Routes;
use tonic_web::GrpcWebLayer;
use tower::{Layer, ServiceExt};

use super::address::{Address, CALLS, Entrance, only};
use super::logins::LOGGED_OUT;
use super::{Web, bundle, cutoff};
use crate::caller::Caller;

const LOG_IN: &str = "/driga.v1.BrowserService/LogIn";
/// Methods that the page never calls, in services that are mounted for it.
const WITHHELD: [&str; 3] =
    ["/driga.v1.PromptService/Offer", "/driga.v1.AskService/Ask", "/driga.v1.AskService/CheckChat"];
const TOKEN: &str = "driga-token";
/// Otherwise a client with no login could hold every connection, by never finishing its requests.
const PATIENCE_WITHOUT_LOGIN: Duration = Duration::from_secs(5);

const ALWAYS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; \
         manifest-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    // Otherwise nginx would hold a stream's messages back.
    ("x-accel-buffering", "no"),
];

type Refusal = (StatusCode, Cow<'static, str>);
const NO_LOGIN: Refusal = (StatusCode::UNAUTHORIZED, Cow::Borrowed(LOGGED_OUT));
const NOT_FOUND: Refusal = (StatusCode::NOT_FOUND, Cow::Borrowed("there is nothing at this address"));
const TOO_SLOW: Refusal = (StatusCode::REQUEST_TIMEOUT, Cow::Borrowed("the request took too long; try again"));

pub fn body(bytes: impl Into<Bytes>) -> Body {
    Body::new(Full::new(bytes.into()))
}

pub async fn answer(
    request: Request<Incoming>,
    entrance: Entrance,
    web: Web,
    routes: Routes,
) -> Result<Response<Body>, Infallible> {
    let mut response = admit(request, entrance, &web, routes).await.unwrap_or_else(|(status, reason)| {
        // gRPC-web clients take the code from the status, and the words from this header.
        let response = Response::builder().status(status).header("grpc-message", &*reason);
        response.header(CONTENT_TYPE, "text/plain").body(body(format!("{reason}\n"))).unwrap_or_default()
    });
    let headers = response.headers_mut();
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    for (name, value) in ALWAYS {
        headers.insert(name, HeaderValue::from_static(value));
    }
    Ok(response)
}

async fn admit(
    mut request: Request<Incoming>,
    entrance: Entrance,
    web: &Web,
    routes: Routes,
) -> Result<Response<Body>, Refusal> {
    let (headers, path) = (request.headers(), request.uri().path());
    let address = Address::of(headers, entrance, &web.state().origins).map_err(|why| (StatusCode::FORBIDDEN, why))?;

    let Some(method) = path.strip_prefix(CALLS).filter(|method| method.starts_with('/')) else {
        let is_read = [Method::GET, Method::HEAD].contains(request.method());
        return is_read.then(|| bundle::get(path, headers)).flatten().ok_or(NOT_FOUND);
    };
    if only(headers, ORIGIN.as_str()) != Some(&address.origin()) {
        return Err((StatusCode::FORBIDDEN, "calls are taken only from Driga's own page".into()));
    }
    let token = only(headers, TOKEN).unwrap_or_default();
    let login = web.state().logins.find(&address, &address.cookies(headers), token, time::now()).cloned();
    match method {
        LOG_IN => {}
        _ if login.is_none() => return Err(NO_LOGIN),
        _ if WITHHELD.contains(&method) => return Err(NOT_FOUND),
        _ => {}
    }

    *request.uri_mut() = method.parse().map_err(|_| NOT_FOUND)?;
    request.extensions_mut().insert(address);
    if let Some(login) = login.clone() {
        request.extensions_mut().insert(login);
        request.extensions_mut().insert(Caller::Browser);
    }
    let reader = login.clone();
    let routes = ServiceExt::<Request<Body>>::map_response(routes, move |response: Response<Body>| match reader {
        Some(login) => response.map(|answer| cutoff::while_logged_in(answer, login)),
        None => response,
    });
    let call = GrpcWebLayer::new().layer(routes).oneshot(request);
    let Ok(response) = match login {
        Some(login) => cutoff::unless_logged_out(call, login).await.ok_or(NO_LOGIN)?,
        None => timeout(PATIENCE_WITHOUT_LOGIN, call).await.map_err(|_| TOO_SLOW)?,
    };
    Ok(response)
}
