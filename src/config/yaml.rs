//! Parses the settings file within limits. A small file can otherwise take minutes, or gigabytes.

use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess};
use serde::de::{Error as _, VariantAccess, Visitor};
use serde_yaml::{Error, Value};

/// The scanner's time grows with the depth of these for each token, so they are counted before it.
const MAX_BRACKETS: usize = 256;
const MAX_VALUES: usize = 4096;
const MAX_TEXT_BYTES: usize = 128 * 1024;

pub fn parse(text: &str) -> Result<Value, Error> {
    if text.matches(['[', '{']).count() > MAX_BRACKETS {
        return Err(Error::custom(format!(
            "it has more [ and {{ than the limit of {MAX_BRACKETS}"
        )));
    }
    // The parser copies its prefix into every tag.
    if text.contains("%TAG ") || text.contains("%TAG\t") {
        return Err(Error::custom("it has a %TAG directive; remove that line"));
    }
    Size(&Cell::default()).deserialize(serde_yaml::Deserializer::from_str(text))?;
    let mut document: Value = serde_yaml::from_str(text)?;
    document.apply_merge()?;
    Ok(document)
}

/// Counts values and bytes as aliases repeat them, and keeps none.
#[derive(Clone, Copy)]
struct Size<'a>(&'a Cell<(usize, usize)>);

impl Size<'_> {
    fn add<E: de::Error>(self, text_bytes: usize) -> Result<(), E> {
        let (values, bytes) = self.0.get();
        self.0.set((values + 1, bytes + text_bytes));
        if values >= MAX_VALUES || bytes + text_bytes > MAX_TEXT_BYTES {
            return Err(E::custom(format!(
                "with its aliases written out, it is past the limit of {MAX_VALUES} values or {} KiB",
                MAX_TEXT_BYTES / 1024
            )));
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Size<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! count_scalars {
    ($($visit:ident($($scalar:ty)?)),+) => {
        $(fn $visit<E: de::Error>(self $(, _: $scalar)?) -> Result<(), E> {
            self.add(0)
        })+
    };
}

impl<'de> Visitor<'de> for Size<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("any YAML value")
    }

    count_scalars!(visit_unit(), visit_none(), visit_bool(bool), visit_f64(f64));
    count_scalars!(visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128));

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.add(text.len())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(self)?.is_some() {}
        self.add(0)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while entries.next_entry_seed(self, self)?.is_some() {}
        self.add(0)
    }

    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<(), A::Error> {
        tagged.variant_seed(self)?.1.newtype_variant_seed(self)
    }
}
