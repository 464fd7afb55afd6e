//! The config's `keys`: for each action's name, one key or a list of them.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess};

use super::yaml::{File, Parsed};
use crate::keys::{Key, Keymap};
use crate::model::Diagnostic;

/// In the order of the file, with any name that it repeats.
#[derive(Clone, Debug, Default)]
pub struct Entries(Vec<(String, Vec<Key>)>);

struct Keys(Vec<Key>);

impl Entries {
    pub fn to_keymap(&self, file: &File) -> Result<Keymap, Diagnostic> {
        Keymap::new(&self.0).map_err(|(name, problem)| file.blame_entry("keys", name, problem))
    }
}

impl<'de> Deserialize<'de> for Entries {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Entries;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a key for each action, such as abort: ctrl-a")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Entries, A::Error> {
                let entries = std::iter::from_fn(|| map.next_entry().transpose());
                entries.map(|entry| entry.map(|(name, Keys(keys))| (name, keys))).collect::<Result<_, _>>().map(Entries)
            }
        }

        deserializer.deserialize_map(Visitor)
    }
}

impl<'de> Deserialize<'de> for Keys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Keys;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a key, a list of keys, or [] for none; a sign such as \"#\" needs quotes")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Keys, E> {
                text.parse().map(|key| Keys(vec![key])).map_err(|why| E::custom(format!("{text:?}: {why}")))
            }

            fn visit_u64<E: de::Error>(self, digit: u64) -> Result<Keys, E> {
                self.visit_str(&digit.to_string())
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Keys, A::Error> {
                let keys = std::iter::from_fn(|| list.next_element().transpose());
                keys.map(|key| key.map(|Parsed(key)| key)).collect::<Result<_, _>>().map(Keys)
            }
        }

        deserializer.deserialize_any(Visitor)
    }
}
