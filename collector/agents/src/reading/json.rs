//! Fields of records that no one has promised to keep the same. A value of an unexpected type
//! reads as absent, so one odd field never costs the rest of its record.

use std::borrow::Cow;
use std::fmt;

use bstr::ByteSlice;
use driga_proto::time::Millis;
use serde::Deserializer;
use serde::de::Visitor;

pub use super::scanner::Scanner;

/// Far above any real request, and low enough that sums cannot overflow.
const MOST_TOKENS: u64 = 1 << 40;

/// Something that a record can hold.
pub trait Field<'a>: Default {
    fn read(&mut self, scanner: &mut Scanner<'a>) -> Option<()>;
}

/// `None` unless the whole text is one JSON value.
pub fn parse<'a, T: Field<'a>>(text: &'a str) -> Option<T> {
    let (mut scanner, mut field) = (Scanner::new(text), T::default());
    field.read(&mut scanner)?;
    scanner.peek().is_none().then_some(field)
}

/// Any JSON value, decoded only when asked.
#[derive(Clone, Copy, Default)]
pub struct Json<'a>(&'a str);

impl<'a> Field<'a> for Json<'a> {
    #[inline]
    fn read(&mut self, scanner: &mut Scanner<'a>) -> Option<()> {
        scanner.value().map(|raw| self.0 = if raw == "null" { "" } else { raw })
    }
}

impl<'a> Json<'a> {
    pub fn raw(self) -> &'a str {
        self.0
    }

    pub fn exists(self) -> bool {
        !self.0.is_empty()
    }

    pub fn is_true(self) -> bool {
        self.0 == "true"
    }

    /// A string's text as written, with escapes left in. Enough for ids, tags and prefixes.
    #[inline]
    pub fn word(self) -> &'a str {
        // Every field of every record comes here, and `strip_prefix` is much slower than a pattern.
        match self.0.as_bytes() {
            [b'"', .., b'"'] => &self.0[1..self.0.len() - 1],
            _ => "",
        }
    }

    /// A string that is not empty.
    pub fn text(self) -> Option<Cow<'a, str>> {
        match self.word() {
            "" => None,
            plain if !plain.contains('\\') => Some(Cow::Borrowed(plain)),
            // Asked for bytes, serde_json takes a lone surrogate.
            _ => serde_json::Deserializer::from_str(self.0).deserialize_bytes(Lossy).ok().map(Cow::Owned),
        }
    }

    pub fn string(self) -> Option<String> {
        self.text().map(Cow::into_owned)
    }

    /// A string's text, decoded from about this many of its first bytes.
    pub fn opening(self, bytes: usize) -> Option<String> {
        let word = self.word();
        if word.len() <= bytes {
            return self.string();
        }
        let may_be_in_escape = |it: char| it == '\\' || it == 'u' || it.is_ascii_hexdigit();
        Json(&format!("\"{}\"", word[..word.floor_char_boundary(bytes)].trim_end_matches(may_be_in_escape))).string()
    }

    /// A string's text, or any other value as written. Codex records a call's input as a string that holds JSON.
    pub fn source(self) -> Option<String> {
        self.string().or_else(|| self.exists().then(|| self.0.into()))
    }

    pub fn number<T: std::str::FromStr>(self) -> Option<T> {
        self.0.parse().ok()
    }

    pub fn tokens(self) -> u64 {
        let count = self.number().or_else(|| self.number::<f64>().map(|count| count as u64));
        count.filter(|&count| count < MOST_TOKENS).unwrap_or(0)
    }

    /// A time in milliseconds, within the calendar's range so that sums of times cannot overflow.
    pub fn millis(self) -> Option<Millis> {
        self.number().filter(|&time| driga_proto::time::is_possible(time))
    }

    /// An RFC 3339 time.
    pub fn time(self) -> Option<Millis> {
        self.exists().then(|| self.word().parse().ok().map(jiff::Timestamp::as_millisecond))?
    }

    /// An object's fields, all absent if this is not an object.
    pub fn fields<T: Field<'a>>(self) -> T {
        parse(self.0).unwrap_or_default()
    }

    /// An array's elements.
    pub fn items(self) -> Vec<Json<'a>> {
        self.fields::<TextOr<Json>>().items
    }

    /// An object's keys and values.
    pub fn entries(self) -> Vec<(String, Json<'a>)> {
        let mut entries = Vec::new();
        Scanner::new(self.0).object(|key, scanner| {
            entries
                .push((Json(&format!("\"{}\"", key.as_bstr())).string().unwrap_or_default(), Json(scanner.value()?)));
            Some(())
        });
        entries
    }
}

struct Lossy;

impl Visitor<'_> for Lossy {
    type Value = String;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(bytes.to_str_lossy().into_owned())
    }
}

/// An array of `T`, or else a value such as a string.
#[derive(Default)]
pub struct TextOr<'a, T> {
    pub text: Json<'a>,
    pub items: Vec<T>,
}

impl<'a, T: Field<'a>> Field<'a> for TextOr<'a, T> {
    fn read(&mut self, scanner: &mut Scanner<'a>) -> Option<()> {
        if scanner.peek()? != b'[' {
            return self.text.read(scanner);
        }
        scanner.array(|scanner| self.items.push_mut(T::default()).read(scanner))
    }
}

/// Declares an object whose fields may all be missing: `name`, `name = "key"` or `name: Type`.
/// A field with no type is [`Json`].
#[macro_export]
macro_rules! record {
    ($visibility:vis $name:ident { $($field:ident $(= $key:literal)? $(: $kind:ty)?),* $(,)? }) => {
        #[derive(Default)]
        $visibility struct $name<'a> {
            $($field: record!(@type 'a $($kind)?),)*
        }

        impl<'a> $crate::reading::json::Field<'a> for $name<'a> {
            fn read(&mut self, scanner: &mut $crate::reading::json::Scanner<'a>) -> Option<()> {
                if scanner.peek()? != b'{' {
                    return scanner.value().map(drop);
                }
                scanner.object(|key, scanner| {
                    $(if key == record!(@key $field $($key)?).as_bytes() {
                        return self.$field.read(scanner);
                    })*
                    scanner.value().map(drop)
                })
            }
        }
    };
    (@type $lifetime:lifetime) => { $crate::reading::json::Json<$lifetime> };
    (@type $lifetime:lifetime $kind:ty) => { $kind };
    (@key $field:ident) => { stringify!($field) };
    (@key $field:ident $key:literal) => { $key };
}
pub use record;

#[cfg(test)]
mod tests {
    use super::*;

    record!(Inner { count });
    record!(Outer { name = "$name", inner: Inner<'a> });

    #[test]
    fn a_field_of_the_wrong_type_is_absent() {
        for odd in ["null", "1", "-1.5", "true", r#""text""#, "[[1]]", r#"{"count": -3}"#, r#"{"count": 1e99}"#] {
            let line = format!(r#"{{"inner": {odd}, "$name": "kept"}}"#);
            let outer: Outer = parse(&line).unwrap();
            assert_eq!((outer.name.word(), outer.inner.count.tokens()), ("kept", 0), "{odd}");
        }
    }

    #[test]
    fn an_opening_is_the_start_of_the_text_wherever_it_is_cut() {
        let json = Json(r#""x\\n\n\"é\u00e9 \ud83d\ude80\\\\ z""#);
        for bytes in 1..json.raw().len() {
            assert!(json.string().unwrap().starts_with(&json.opening(bytes).unwrap()), "{bytes}");
        }
        assert_eq!(json.opening(8).unwrap(), "x\\n\n\"");
    }

    #[test]
    fn a_lone_surrogate_is_replaced() {
        let outer: Outer = parse(r#"{"\udc00": 1, "$name": "a\ud83d b\n"}"#).unwrap();
        assert_eq!(outer.name.text().unwrap().replace('\u{fffd}', ""), "a b\n");
    }
}
