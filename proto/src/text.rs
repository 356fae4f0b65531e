//! Keeps an agent's text from acting on whatever displays it.

use std::borrow::Cow;

/// Controls, and characters that reorder, break or hide the text around them.
pub fn is_unsafe(character: char) -> bool {
    character.is_control()
        || matches!(character,
            '\u{061c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}'
            | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

/// Spells out each unsafe character, so the result is one line that shows all it holds.
pub fn visible(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len() + 16);
    for character in text.chars() {
        if is_unsafe(character) { shown.extend(character.escape_default()) } else { shown.push(character) }
    }
    Cow::Owned(shown)
}

/// "1 file", "2 files".
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// "512 B", "1.2 GiB", "340 MiB".
pub fn bytes(count: u64) -> String {
    let power = (count.max(1).ilog2() / 10).min(4);
    let amount = count as f64 / (1u64 << (10 * power)) as f64;
    let decimals = usize::from(power > 0 && amount < 10.0);
    format!("{amount:.decimals$} {}", ["B", "KiB", "MiB", "GiB", "TiB"][power as usize])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_overrides_are_spelled_out() {
        assert_eq!(visible("größe 日本語 🚀"), "größe 日本語 🚀");
        assert_eq!(visible("a\u{1b}[2J\r\n\u{9b}\u{202e}"), r"a\u{1b}[2J\r\n\u{9b}\u{202e}");
    }
}
