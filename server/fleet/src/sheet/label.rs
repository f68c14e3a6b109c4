//! Names for sites, racks and switches, made from what people call them.
//!
//! A name depends on nothing but its label, and a later import finds the thing by it. A change
//! to these rules would therefore make such imports create everything anew.

use berth_types::Name;
use sha2::{Digest, Sha256};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use super::cells;

const MAX_NAME_BYTES: usize = 63;
const DIGEST_BYTES: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    pub name: Name,
    pub display_name: String,
}

impl Label {
    /// "Rack A/1" is named `rack-a-1`. A name that would lose letters ends with a digest of the label,
    /// and one that would have none begins with `kind`.
    pub fn new(kind: &str, text: &str) -> Result<Self, String> {
        let display_name: String = text.split_whitespace().collect::<Vec<_>>().join(" ").nfc().collect();
        let folded = fold(cells::short(&display_name)?);
        let plain: String = folded.nfd().filter(|&c| !is_combining_mark(c)).collect();
        let words: Vec<_> =
            plain.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let mut name = words.join("-");
        let loses_letters = plain.chars().any(|c| c.is_alphanumeric() && !c.is_ascii());
        if loses_letters || name.is_empty() || name.len() > MAX_NAME_BYTES {
            let digest = hex::encode(&Sha256::digest(&folded)[..DIGEST_BYTES]);
            name.truncate(MAX_NAME_BYTES - digest.len() - 1);
            name = format!("{}-{digest}", if name.is_empty() { kind } else { name.trim_end_matches('-') });
        }
        Ok(Self { name: name.parse::<Name>().map_err(|error| error.to_string())?, display_name })
    }

    pub(super) fn is_spelled_like(&self, other: &Self) -> bool {
        fold(&self.display_name) == fold(&other.display_name)
    }
}

/// Without differences of case or width.
fn fold(text: &str) -> String {
    text.nfkc().collect::<String>().to_lowercase().replace('ß', "ss")
}
