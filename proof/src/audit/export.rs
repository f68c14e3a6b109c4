//! Checking an export with nothing but its file and a public key.

use std::{
    fmt,
    io::{self, BufRead, Read},
};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Link, Walk, chosen_key, is_signed, owner};

/// Far above any event.
const MAX_LINE_BYTES: u64 = 4 * 1024 * 1024;

/// The first line of an export that is not filtered: a signed statement of what must follow.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Header {
    pub berth_audit_export: u32,
    pub log: Uuid,
    pub exported_at: String,
    pub after: i64,
    pub after_hash: String,
    pub last: i64,
    pub last_hash: String,
    pub public_key: String,
    pub signature: String,
}

impl Header {
    pub fn statement(&self) -> String {
        let Self { berth_audit_export: format, log, exported_at, after, after_hash, last, last_hash, .. } =
            self;
        format!("berth-audit-export-{format} {log} {exported_at} {after} {after_hash} {last} {last_hash}")
    }
}

/// An event as the file has it. Unlike a map, this refuses a field that is there twice.
#[derive(Serialize, Deserialize)]
struct Exported {
    id: String,
    sequence: i64,
    occurred_at: String,
    action: String,
    actor_kind: String,
    actor_id: Option<String>,
    actor_name: Option<String>,
    credential_id: Option<String>,
    ip: Option<String>,
    outcome: String,
    target_kind: String,
    target_id: String,
    target_name: Option<String>,
    detail: serde_json::Value,
    request_id: Option<String>,
    hash: String,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    /// What the file holds, and the key and the end to compare a later one with.
    Whole { summary: String, public_key: String, key_is_own: bool, end: String },
    /// The first thing that is wrong with it.
    Broken(String),
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Broken(fault) => writeln!(f, "BREACH {fault}"),
            Self::Whole { summary, public_key, key_is_own, end } => {
                writeln!(f, "ok     {summary}\nkey    {public_key}\nend    {end}")?;
                if *key_is_own {
                    writeln!(f, "The key came from the file itself. Give --public-key to know whose it is.")?;
                }
                Ok(())
            }
        }
    }
}

/// Without `public_key` the file's own is believed, which shows only that it agrees with itself.
/// `earlier` is the `end` of an earlier export, which this one must pass through.
pub fn verify_export(
    mut file: impl BufRead,
    public_key: Option<&str>,
    earlier: Option<&str>,
) -> io::Result<Verdict> {
    let unreadable = |cause: &str| io::Error::new(io::ErrorKind::InvalidData, cause);
    let first = next_line(&mut file)?.unwrap_or_default();
    if first.starts_with(b"\xff\xfe") || first.starts_with(b"\xfe\xff") {
        return Err(unreadable("it is in UTF-16; download it again, or save it as UTF-8"));
    }
    let header: Header = serde_json::from_slice(first.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&first))
        .map_err(|_| {
            unreadable("its first line is not an export's header; only unfiltered JSON Lines can be verified")
        })?;
    if header.berth_audit_export != 1 {
        return Err(unreadable("it is in a newer format; use a newer version of this program"));
    }
    let key = chosen_key(public_key, &header.public_key).map_err(unreadable)?;
    if !is_signed(&key, &header.statement(), &hex::decode(&header.signature).unwrap_or_default()) {
        return Ok(Verdict::Broken("its header was altered, or is not signed by this key".to_owned()));
    }

    let mut walk = Walk::new(header.log, &key, header.after, header.after_hash.clone());
    let end = |walk: &Walk<'_>| format!("{}:{}", walk.reached, walk.hash);
    let mut awaited = earlier.filter(|earlier| *earlier != end(&walk));
    let mut erased = 0;
    while let Some(line) = next_line(&mut file)? {
        let link = serde_json::from_slice::<Link<Exported>>(&line)
            .map_err(|_| format!("event {} cannot be read", walk.reached + 1));
        erased += usize::from(link.as_ref().is_ok_and(|link| link.salt.is_none()));
        if let Err(fault) = link.and_then(|link| walk.step(&link)) {
            return Ok(Verdict::Broken(fault));
        }
        awaited = awaited.filter(|earlier| *earlier != end(&walk));
    }
    Ok(match (walk.finish(header.last, &header.last_hash), awaited) {
        (Err(fault), _) => Verdict::Broken(fault),
        (Ok(()), Some(earlier)) => Verdict::Broken(format!("it does not pass through {earlier}")),
        (Ok(()), None) => {
            // A file that brings its own key can say anything, and this goes to a terminal.
            let (exported_at, end) =
                (header.exported_at.escape_debug(), end(&walk).escape_debug().to_string());
            let (first, owner) = (header.after + 1, owner(header.log));
            let mut summary =
                format!("events {first} to {} of {owner}, exported at {exported_at}", header.last);
            if erased > 0 {
                summary += &format!("; names and addresses have been erased from {erased}");
            }
            let key_is_own = public_key.is_none();
            Verdict::Whole { summary, public_key: hex::encode(&key), key_is_own, end }
        }
    })
}

/// The next one that is not blank.
fn next_line(file: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    while line.trim_ascii().is_empty() {
        line.clear();
        if file.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
    }
    Ok(Some(line))
}

#[cfg(test)]
mod tests {
    use ring::signature::{Ed25519KeyPair, KeyPair};

    use super::*;

    #[test]
    fn a_file_with_its_own_key_cannot_add_lines_to_its_verdict() {
        let pair = Ed25519KeyPair::from_seed_unchecked(&[7; 32]).unwrap();
        let text = "x\nkey    another\u{1b}[8m";
        let mut header = Header {
            berth_audit_export: 1,
            log: Uuid::nil(),
            exported_at: text.to_owned(),
            after: 0,
            after_hash: text.to_owned(),
            last: 0,
            last_hash: text.to_owned(),
            public_key: hex::encode(pair.public_key()),
            signature: String::new(),
        };
        header.signature = hex::encode(pair.sign(header.statement().as_bytes()));
        let file = serde_json::to_string(&header).unwrap();
        let shown = verify_export(file.as_bytes(), None, None).unwrap().to_string();
        assert!(shown.starts_with("ok") && !shown.contains('\u{1b}'), "{shown:?}");
        assert_eq!(shown.lines().filter(|line| line.starts_with("key")).count(), 1, "{shown:?}");
    }
}
