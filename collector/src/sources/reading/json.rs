//! Field types for records that no one has promised to keep the same. A value of an unexpected
//! type reads as absent, so one odd field never costs the rest of its record.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use bstr::ByteSlice;
use driga_proto::time::Millis;
use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// Far above any real request, and low enough that sums cannot overflow.
const MOST_TOKENS: u64 = 1 << 40;

/// Any JSON value, decoded only when asked.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(transparent)]
pub struct Json<'a>(#[serde(borrow)] Option<&'a RawValue>);

impl<'a> Json<'a> {
    pub fn raw(self) -> &'a str {
        self.0.map_or("", RawValue::get)
    }

    pub fn exists(self) -> bool {
        self.0.is_some()
    }

    pub fn is_true(self) -> bool {
        self.raw() == "true"
    }

    /// A string's text as written, with escapes left in. Enough for ids, tags and prefixes.
    pub fn word(self) -> &'a str {
        self.raw().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or_default()
    }

    /// A string that is not empty.
    pub fn text(self) -> Option<Cow<'a, str>> {
        match self.word() {
            "" => None,
            plain if !plain.contains('\\') => Some(Cow::Borrowed(plain)),
            _ => self.parse::<TextOr<IgnoredAny>>().map(|decoded| decoded.text),
        }
    }

    pub fn string(self) -> Option<String> {
        self.text().map(Cow::into_owned)
    }

    pub fn number<T: std::str::FromStr>(self) -> Option<T> {
        self.raw().parse().ok()
    }

    pub fn tokens(self) -> u64 {
        let count = self.number().or_else(|| self.number::<f64>().map(|count| count as u64));
        count.filter(|&count| count < MOST_TOKENS).unwrap_or(0)
    }

    /// An RFC 3339 time.
    pub fn time(self) -> Option<Millis> {
        self.word().parse::<jiff::Timestamp>().ok().map(jiff::Timestamp::as_millisecond)
    }

    pub fn parse<T: Deserialize<'a>>(self) -> Option<T> {
        serde_json::from_str(self.0?.get()).ok()
    }

    /// An object's fields, all absent if this is not an object.
    pub fn fields<T: Deserialize<'a> + Default>(self) -> T {
        self.raw().starts_with('{').then(|| self.parse()).flatten().unwrap_or_default()
    }

    /// An array's elements.
    pub fn items(self) -> Vec<Json<'a>> {
        self.raw().starts_with('[').then(|| self.parse()).flatten().unwrap_or_default()
    }
}

/// An object read in the same pass as its record.
#[derive(Default)]
pub struct Object<T>(pub T);

impl<T> Deref for Object<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

macro_rules! ignore_scalars {
    ($($method:ident($($value:ty)?)),*) => {
        $(fn $method<E>(self $(, _: $value)?) -> Result<Self::Value, E> {
            Ok(Self::Value::default())
        })*
    };
}

impl<'de, T: Deserialize<'de> + Default> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Lenient<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de> + Default> Visitor<'de> for Lenient<T> {
            type Value = Object<T>;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("any value")
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
                T::deserialize(MapAccessDeserializer::new(map)).map(Object)
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
                IgnoredAny.visit_seq(items).map(|_| Object::default())
            }

            ignore_scalars!(
                visit_unit(),
                visit_bool(bool),
                visit_i64(i64),
                visit_u64(u64),
                visit_f64(f64),
                visit_str(&str)
            );
        }

        deserializer.deserialize_any(Lenient(PhantomData))
    }
}

/// A string, or an array of `T`.
pub struct TextOr<'a, T> {
    pub text: Cow<'a, str>,
    pub items: Vec<T>,
}

impl<'de: 'a, 'a, T: Deserialize<'de>> Deserialize<'de> for TextOr<'a, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either<'a, T>(PhantomData<TextOr<'a, T>>);

        impl<'de: 'a, 'a, T: Deserialize<'de>> Visitor<'de> for Either<'a, T> {
            type Value = TextOr<'a, T>;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a string or an array")
            }

            fn visit_borrowed_bytes<E: de::Error>(self, bytes: &'de [u8]) -> Result<Self::Value, E> {
                Ok(TextOr { text: bytes.to_str_lossy(), items: Vec::new() })
            }

            fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Self::Value, E> {
                Ok(TextOr { text: bytes.to_str_lossy().into_owned().into(), items: Vec::new() })
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
                let items = Vec::deserialize(de::value::SeqAccessDeserializer::new(items))?;
                Ok(TextOr { text: Cow::Borrowed(""), items })
            }
        }

        // Asked for bytes, serde_json takes a string with a lone surrogate, and takes an array too.
        deserializer.deserialize_bytes(Either(PhantomData))
    }
}

/// Declares a struct whose fields may all be missing. They are [`Json`] unless a type is given.
macro_rules! record {
    ($(#[$attribute:meta])* $name:ident { $($(#[$field_attribute:meta])* $field:ident $(: $kind:ty)?),* $(,)? }) => {
        #[derive(Default, serde::Deserialize)]
        #[serde(default, bound(deserialize = "'de: 'a"))]
        $(#[$attribute])*
        struct $name<'a> {
            $($(#[$field_attribute])* $field: record!(@type 'a $($kind)?),)*
        }
    };
    (@type $lifetime:lifetime) => { $crate::sources::reading::json::Json<$lifetime> };
    (@type $lifetime:lifetime $kind:ty) => { $kind };
}
pub(crate) use record;

#[cfg(test)]
mod tests {
    use super::*;

    record!(Inner { count });
    record!(Outer { name, inner: Object<Inner<'a>> });

    #[test]
    fn a_field_of_the_wrong_type_is_absent() {
        for odd in ["null", "1", "-1.5", "true", r#""text""#, "[[1]]"] {
            let line = format!(r#"{{"inner": {odd}, "name": "kept"}}"#);
            let outer: Outer = serde_json::from_str(&line).unwrap();
            assert_eq!((outer.name.word(), outer.inner.count.tokens()), ("kept", 0), "{odd}");
        }
    }

    #[test]
    fn a_lone_surrogate_is_replaced() {
        let outer: Outer = serde_json::from_str(r#"{"name": "a\ud83d b\n"}"#).unwrap();
        assert_eq!(outer.name.text().unwrap().replace('\u{fffd}', ""), "a b\n");
    }
}
