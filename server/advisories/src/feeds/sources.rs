//! Listing and fetching the files of a feed or a folder. An error is a sentence for the operator.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use berth_csaf::{MAX_BYTES, Refusal, index::Index};
use berth_kernel::egress::Egress;
use berth_types::printable;
use url::Url;

const MAX_FILES: usize = 10_000;
const MAX_INDEX_BYTES: usize = 16 << 20;
/// Of one provider. Each may take ten seconds, and a step has sixty.
const MAX_INDEXES: usize = 4;
const MAX_FOLDER_DEPTH: usize = 4;
const MAX_NAME_BYTES: usize = 1000;

/// Each file's name, and what changes when it does.
pub(super) type Files = BTreeMap<String, Option<String>>;

pub(super) enum Source<'a> {
    Feed(&'a Egress, &'a str),
    Folder(&'a Path),
}

impl Source<'_> {
    pub(super) async fn list(&self) -> Result<Files, String> {
        let files = match *self {
            Self::Feed(egress, url) => list_feed(egress, url).await?,
            Self::Folder(folder) => {
                list_folder(folder).await.map_err(|error| format!("The folder cannot be read: {error}."))?
            }
        };
        if files.len() > MAX_FILES {
            return Err(format!("It has over {MAX_FILES} files."));
        }
        if files.keys().any(|name| name.len() > MAX_NAME_BYTES) {
            return Err(format!("One of its files has a name of over {MAX_NAME_BYTES} bytes."));
        }
        Ok(files)
    }

    pub(super) async fn fetch(&self, name: &str) -> Result<Vec<u8>, String> {
        match *self {
            Self::Feed(egress, _) => get(egress, name, MAX_BYTES).await,
            Self::Folder(folder) => {
                let (path, failed) = (folder.join(name), |error| format!("It cannot be read: {error}."));
                if tokio::fs::metadata(&path).await.map_err(failed)?.len() > MAX_BYTES as u64 {
                    return Err(Refusal::TooLarge.to_string());
                }
                tokio::fs::read(path).await.map_err(failed)
            }
        }
    }
}

async fn get(egress: &Egress, url: &str, max_bytes: usize) -> Result<Vec<u8>, String> {
    let answer = egress
        .get(url, max_bytes)
        .await
        .map_err(|error| format!("It cannot be fetched: {}.", error.cause()))?;
    match answer.status() {
        status if status.is_success() => Ok(answer.into_body()),
        status if status.is_redirection() => {
            Err(format!("It answers {status}, and Berth follows no redirect."))
        }
        status => Err(format!("It answers {status}.")),
    }
}

async fn list_feed(egress: &Egress, url: &str) -> Result<Files, String> {
    let (mut files, mut waiting) = (Files::new(), vec![(url.to_owned(), true)]);
    while let Some((url, is_first)) = waiting.pop() {
        let at = |problem: String| format!("{url}: {problem}");
        let beside = |name: &str| {
            let whole = Url::parse(&url).and_then(|base| base.join(name));
            whole.map(String::from).map_err(|_| at(format!("It lists {name}, which is no address.")))
        };
        match berth_csaf::index::read(&get(egress, &url, MAX_INDEX_BYTES).await.map_err(at)?).map_err(at)? {
            Index::Bulletin => drop(files.insert(url.clone(), None)),
            Index::Files(listed) => {
                // The newest entry for a file comes first.
                for (name, stamp) in listed {
                    files.entry(beside(&name)?).or_insert(stamp.map(|stamp| printable(&stamp, 100)));
                }
            }
            Index::Indexes(indexes) if is_first && indexes.len() <= MAX_INDEXES => {
                for index in indexes {
                    waiting.push((beside(&index)?, false));
                }
            }
            Index::Indexes(_) => {
                return Err(at("It leads to too many indexes. Add those that you need as feeds.".to_owned()));
            }
        }
    }
    Ok(files)
}

/// Hidden entries are passed over, such as `.git` and a mounted ConfigMap's own.
async fn list_folder(folder: &Path) -> io::Result<Files> {
    let (mut files, mut waiting) = (Files::new(), vec![PathBuf::new()]);
    while let Some(inner) = waiting.pop().filter(|_| files.len() <= MAX_FILES) {
        let mut entries = tokio::fs::read_dir(folder.join(&inner)).await?;
        while let Some(entry) = entries.next_entry().await? {
            let path = inner.join(entry.file_name());
            let is_json = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json"));
            match tokio::fs::metadata(entry.path()).await {
                _ if entry.file_name().as_encoded_bytes().starts_with(b".") => {}
                Ok(about) if about.is_dir() && path.components().count() <= MAX_FOLDER_DEPTH => {
                    waiting.push(path)
                }
                Ok(about) if about.is_file() && is_json => {
                    let changed = about.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
                    files.insert(
                        path.to_string_lossy().into_owned(),
                        Some(format!("{changed:?} {}", about.len())),
                    );
                }
                _ => {}
            }
        }
    }
    Ok(files)
}
