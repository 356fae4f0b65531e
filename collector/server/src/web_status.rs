//! What views and alerts need to know of the browser's ports.

use driga_model::config;
use driga_proto::gap;
use driga_proto::v1::Gap;
use parking_lot::Mutex;

#[derive(Default)]
pub struct WebStatus {
    /// The port for browsers on this machine, while it is open.
    pub local_port: Mutex<Option<u16>>,
    /// Why the proxy's port is not open, if it should be.
    pub proxy_failure: Mutex<Option<String>>,
}

pub fn local_origin(port: u16) -> String {
    format!("http://127.0.0.1:{port}")
}

impl WebStatus {
    /// The address that alerts link to. None when the page is served nowhere.
    pub fn page_url(&self, settings: &config::Web) -> Option<String> {
        settings.origins.first().map(ToString::to_string).or(self.local_port.lock().map(local_origin))
    }

    /// The address of an inbox item's page, which holds no secret.
    pub fn item_url(&self, settings: &config::Web, id: &str) -> Option<String> {
        Some(format!("{}/?item={id}", self.page_url(settings)?))
    }

    pub fn gap(&self) -> Option<Gap> {
        let message = format!("{}, so your proxy cannot reach Driga", self.proxy_failure.lock().as_ref()?);
        Some(gap("web", message, "Free the port, or change `web.proxy_port` with `driga config edit`"))
    }
}
