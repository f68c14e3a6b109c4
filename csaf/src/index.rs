//! The ways in which a CSAF provider lists its bulletins. Addresses come back as they are written.

use serde_json::Value;

use crate::{Refusal, document};

#[derive(Debug, PartialEq, Eq)]
pub enum Index {
    /// From `provider-metadata.json`: further indexes.
    Indexes(Vec<String>),
    /// From a ROLIE feed, `changes.csv` or `index.txt`: each file, and when it last changed if that is told.
    Files(Vec<(String, Option<String>)>),
    /// It is itself a bulletin.
    Bulletin,
}

const NO_INDEX: &str =
    "It is none of provider-metadata.json, a ROLIE feed, changes.csv, index.txt and a CSAF document.";

pub fn read(bytes: &[u8]) -> Result<Index, String> {
    let said = |refusal: Refusal| refusal.to_string();
    let text = document::text(bytes).map_err(said)?;
    if !text.trim_start().starts_with('{') {
        return lines(&text).map(Index::Files).ok_or_else(|| NO_INDEX.to_owned());
    }
    let value = document::json(&text).map_err(said)?;
    let text = |value: &Value| value.as_str().map(str::to_owned);
    if value["feed"].is_object() {
        let file = |entry: &Value| Some((text(&entry["content"]["src"])?, text(&entry["updated"])));
        let files = items(&value["feed"]["entry"]).map(file).collect::<Option<_>>();
        return files
            .map(Index::Files)
            .ok_or_else(|| "An entry of the feed has no `content.src`.".to_owned());
    }
    if value["document"].is_object() {
        return Ok(Index::Bulletin);
    }
    let indexes = items(&value["distributions"]).flat_map(|distribution| {
        // The others need a credential.
        let feeds = items(&distribution["rolie"]["feeds"]).filter(|feed| {
            feed["tlp_label"].as_str().is_none_or(|label| matches!(label, "WHITE" | "CLEAR" | "UNLABELED"))
        });
        let feeds: Vec<_> = feeds.filter_map(|feed| text(&feed["url"])).collect();
        let directory = distribution["directory_url"].as_str().filter(|_| feeds.is_empty());
        feeds.into_iter().chain(directory.map(|url| format!("{}/changes.csv", url.trim_end_matches('/'))))
    });
    let indexes: Vec<_> = indexes.collect();
    if indexes.is_empty() { Err(NO_INDEX.to_owned()) } else { Ok(Index::Indexes(indexes)) }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn lines(text: &str) -> Option<Vec<(String, Option<String>)>> {
    let mut reader = csv::ReaderBuilder::new();
    let rows = reader.has_headers(false).flexible(true).trim(csv::Trim::All).from_reader(text.as_bytes());
    let file = |row: csv::Result<csv::StringRecord>| {
        let row = row.ok()?;
        let name = row.get(0).filter(|name| name.ends_with(".json"))?;
        Some((name.to_owned(), row.get(1).map(str::to_owned)))
    };
    rows.into_records().map(file).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_index_is_told_by_what_is_in_it() {
        let file =
            |stamp: Option<&str>| Ok(Index::Files(vec![("2027/a.json".into(), stamp.map(Into::into))]));
        assert_eq!(read(b"\xef\xbb\xbf\"2027/a.json\",\"2027-01-02\"\r\n\r\n"), file(Some("2027-01-02")));
        assert_eq!(read(b"2027/a.json\n"), file(None));
        assert_eq!(
            read(br#"{"feed": {"entry": [{"updated": "x", "content": {"src": "2027/a.json"}}]}}"#),
            file(Some("x"))
        );
        let provider =
            br#"{"distributions": [{"directory_url": "https://a.example/csaf/"}, {"rolie": {"feeds": [
            {"tlp_label": "WHITE", "url": "white.json"}, {"tlp_label": "AMBER", "url": "amber.json"}]}}]}"#;
        let indexes = vec!["https://a.example/csaf/changes.csv".into(), "white.json".into()];
        assert_eq!(read(provider), Ok(Index::Indexes(indexes)));
        for other in ["<html>Sign in</html>", "{}"] {
            assert_eq!(read(other.as_bytes()), Err(NO_INDEX.to_owned()));
        }
    }
}
