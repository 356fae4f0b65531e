//! Tells shortcuts from typing, so that no run of ordinary words decides anything. Timing plays no part.
//!
//! A key with consequences only arms, and Enter confirms. It arms only when it stands alone: the `y` of "why" does not.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::intent::Armed;
use crate::keys::Action;

/// What the latest keys outside a text box amount to.
#[derive(Debug, Default, PartialEq)]
pub enum Keys {
    /// No word can have begun, so a key with consequences may arm.
    #[default]
    Ready,
    /// Harmless shortcuts came, which may also be the first letters of a word.
    AfterShortcut,
    /// As `AfterShortcut`, when the last was a capital. A `J` would then make initials, such as "DJ".
    AfterCapital,
    /// One digit has picked an answer. Enter may send it, but not after a second digit.
    AfterDigit,
    Armed(Box<Armed>),
    /// This key did not arm, or what it armed has gone. The Enter that was meant to follow it does nothing.
    Unarmed(Action),
    /// The user is typing where there is no text box. Letters and Enter do nothing.
    Typing,
}

impl Keys {
    pub fn may_arm(&self, action: Action) -> bool {
        match self {
            Self::Ready => true,
            // No word ends in a small letter and a capital J.
            Self::AfterShortcut | Self::AfterDigit | Self::Unarmed(_) if action == Action::Jump => true,
            // It follows `d`, and decides nothing. Arming only keeps the rest of a word from reaching the editor.
            _ if action == Action::OpenTool => true,
            _ => *self == Self::Unarmed(action),
        }
    }

    pub fn may_answer(&self) -> bool {
        matches!(self, Self::Ready | Self::AfterDigit)
    }

    pub fn armed(&self) -> Option<&Armed> {
        if let Self::Armed(armed) = self { Some(armed) } else { None }
    }

    /// The state after a harmless shortcut that can also occur in text.
    pub fn after(self, key: KeyEvent, action: Action) -> Self {
        match (self, action) {
            // No word has `j` or `G` just before a last `y`, `n` or `x`. Several have `k` there, such as "sky".
            (_, Action::Down | Action::Last) => Self::Ready,
            (Self::Ready, Action::Pick(_)) => Self::AfterDigit,
            (keys @ (Self::Ready | Self::AfterDigit), Action::Up | Action::Toggle | Action::Open) => keys,
            _ if key.code.as_char().is_some_and(char::is_uppercase) => Self::AfterCapital,
            _ => Self::AfterShortcut,
        }
    }
}

/// Whether the key never occurs in text, and so ends a run of typing.
pub fn ends_typing(key: KeyEvent) -> bool {
    use KeyCode::*;
    matches!(key.code, Esc | Tab | BackTab | Up | Down | Left | Right | PageUp | PageDown | Home | End | F(2))
        || (key.modifiers == KeyModifiers::CONTROL && matches!(key.code, Char('d' | 'u')))
}
