//! What a piece of text means to its reader. Each client picks the colour.

use driga_proto::v1::State;

/// The accent, as one of a terminal's 256 colours. A theme's own yellow is often illegible on white.
pub const AMBER: u8 = 172;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tone {
    Plain,
    Bold,
    Dim,
    /// Only for what needs the user.
    Accent,
    Caution,
    Good,
}

impl From<State> for Tone {
    fn from(state: State) -> Self {
        match state {
            State::Waiting => Self::Accent,
            State::Failed | State::Stalled | State::Dead => Self::Caution,
            State::Working => Self::Good,
            State::Idle => Self::Plain,
            State::Ended | State::Unknown | State::Unspecified => Self::Dim,
        }
    }
}
