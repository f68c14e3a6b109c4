//! Forms that send a file, as `multipart/form-data`. The file's bytes are never decoded as text.

use std::convert::Infallible;

use axum::body::Bytes;
use futures::stream;
use multer::Multipart;

/// The same as the API's limit on a body.
pub const MAX_FILE_BYTES: usize = 256 * 1024;
/// For a form that has no other fields, and never sends its file a second time.
pub const MAX_LONE_FILE_BYTES: usize = 750 * 1024;

/// No page can fill in a file input, so a page that sends a file a second time has it in this field, as hex.
pub const CARRIED: &str = "_file";

#[derive(Debug, Default, PartialEq)]
pub(super) struct Upload {
    pub fields: Vec<(String, String)>,
    pub file: Option<Vec<u8>>,
}

/// `None` if the body is not whole.
pub(super) async fn parse(body: Bytes, boundary: &str) -> Option<Upload> {
    let mut parts = Multipart::new(stream::iter([Ok::<_, Infallible>(body)]), boundary);
    let mut upload = Upload::default();
    while let Some(part) = parts.next_field().await.ok()? {
        let (name, is_file) = (part.name()?.to_owned(), part.file_name().is_some());
        let content = part.bytes().await.ok()?;
        if is_file {
            upload.file = Some(content.into());
        } else if name == CARRIED {
            upload.file = Some(hex::decode(content).ok()?);
        } else {
            upload.fields.push((name, String::from_utf8_lossy(&content).into_owned()));
        }
    }
    Some(upload)
}

/// The value of the field [`CARRIED`].
pub fn carry(file: &[u8]) -> String {
    hex::encode(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &[u8] = b"\xff\xfen\0\r\n\r\n--a\n\r";

    fn body(disposition: &str, content: &[u8]) -> Bytes {
        let head = "--b\r\nContent-Disposition: form-data; name=";
        let start = format!("{head}\"pool\"\r\n\r\nh100\r\n{head}{disposition}\r\n\r\n");
        [start.as_bytes(), content, b"\r\n--b--\r\n"].concat().into()
    }

    #[tokio::test]
    async fn a_file_arrives_byte_for_byte_whether_chosen_or_carried() {
        let whole = Upload { fields: vec![("pool".into(), "h100".into())], file: Some(FILE.to_vec()) };
        assert_eq!(parse(body("\"file\"; filename=\"a.csv\"", FILE), "b").await.unwrap(), whole);
        assert_eq!(parse(body("\"_file\"", carry(FILE).as_bytes()), "b").await.unwrap(), whole);
    }

    #[tokio::test]
    async fn a_body_that_is_cut_short_is_not_taken_for_a_shorter_file() {
        let body = body("\"file\"; filename=\"a.csv\"", FILE);
        for end in 0..body.len() - 2 {
            assert_eq!(parse(body.slice(..end), "b").await, None, "{end}");
        }
    }
}
