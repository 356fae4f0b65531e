//! What sources report, in terms that belong to no agent.

mod identity;
mod presence;
mod recent;
pub mod telemetry;
mod transcript;
mod usage;

use driga_proto::v1::Gap;

pub use self::identity::*;
pub use self::presence::*;
pub use self::recent::*;
pub use self::transcript::*;
pub use self::usage::*;

pub fn gap(source: &str, message: impl Into<String>, fix: impl Into<String>) -> Gap {
    Gap { source: source.into(), message: message.into(), fix: fix.into() }
}
