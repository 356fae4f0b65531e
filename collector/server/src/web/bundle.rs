//! The page and its scripts. They hold no data, so they need no login.

use std::io::Read;

use flate2::read::GzDecoder;
use hyper::header::{ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, VARY};
use hyper::{HeaderMap, Response};
use tonic::body::Body;

use super::gate::body;

/// Each file's address, and its gzipped bytes.
const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/bundle.rs"));
const MANIFEST: &str = "/manifest.webmanifest";

pub fn main_script() -> &'static str {
    let mut addresses = FILES.iter().map(|(address, _)| *address);
    addresses.find(|address| address.starts_with("/assets/main-") && address.ends_with(".js")).unwrap_or_default()
}

/// Any address but an asset's or the manifest's is the page, which has its own router.
pub fn get(path: &str, headers: &HeaderMap) -> Option<Response<Body>> {
    let is_asset = path.starts_with("/assets/");
    let wanted = if is_asset || path == MANIFEST { path } else { "/index.html" };
    let &(address, gzipped) = FILES.iter().find(|(address, _)| *address == wanted)?;
    let content_type = match address.rsplit('.').next()? {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "js" => "text/javascript; charset=utf-8",
        "png" => "image/png",
        "webmanifest" => "application/manifest+json",
        _ => "application/octet-stream",
    };
    // An asset's name holds a hash of its content.
    let caching = if is_asset { "max-age=31536000, immutable" } else { "no-store" };
    let response = Response::builder()
        .header(CONTENT_TYPE, content_type)
        .header(CACHE_CONTROL, caching)
        .header(VARY, ACCEPT_ENCODING);
    if headers.get(ACCEPT_ENCODING).and_then(|value| value.to_str().ok()).is_some_and(|value| value.contains("gzip")) {
        return response.header(CONTENT_ENCODING, "gzip").body(body(gzipped)).ok();
    }
    let mut plain = Vec::new();
    GzDecoder::new(gzipped).read_to_end(&mut plain).ok()?;
    response.body(body(plain)).ok()
}
