//! Forms that send a file, as `multipart/form-data`. The file's bytes are never decoded as text.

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

/// What divides the parts, if the content type is that of an upload.
pub(super) fn boundary(content_type: &str) -> Option<&str> {
    let mut parameters = content_type.strip_prefix("multipart/form-data")?.split(';');
    let boundary = parameters.find_map(|part| part.trim().strip_prefix("boundary="))?;
    Some(boundary.trim_matches('"')).filter(|boundary| (1..=70).contains(&boundary.len()))
}

/// `None` if the body is not whole.
pub(super) fn parse(body: &[u8], boundary: &str) -> Option<Upload> {
    let divider = format!("\r\n--{boundary}").into_bytes();
    let (mut upload, mut rest) = (Upload::default(), body.strip_prefix(&divider[2..])?);
    while !rest.starts_with(b"--") {
        let (part, after) = split(rest, &divider)?;
        let (head, content) = split(part, b"\r\n\r\n")?;
        let head = String::from_utf8_lossy(head);
        let name = head.split_once("; name=\"")?.1.split_once('"')?.0;
        if head.contains("; filename=") {
            upload.file = Some(content.to_vec());
        } else if name == CARRIED {
            upload.file = Some(content.chunks(2).map(from_hex).collect::<Option<_>>()?);
        } else {
            upload.fields.push((name.to_owned(), String::from_utf8_lossy(content).into_owned()));
        }
        rest = after;
    }
    Some(upload)
}

/// The value of the field [`CARRIED`].
pub fn carry(file: &[u8]) -> String {
    let digits = file.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

fn from_hex(pair: &[u8]) -> Option<u8> {
    u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok()
}

fn split<'a>(bytes: &'a [u8], at: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    let place = bytes.windows(at.len()).position(|window| window == at)?;
    Some((&bytes[..place], &bytes[place + at.len()..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &[u8] = b"\xff\xfen\0\r\n\r\n--a\n\r";

    fn body(disposition: &str, content: &[u8]) -> Vec<u8> {
        let head = "--b\r\nContent-Disposition: form-data; name=";
        let start = format!("{head}\"pool\"\r\n\r\nh100\r\n{head}{disposition}\r\n\r\n");
        [start.as_bytes(), content, b"\r\n--b--\r\n"].concat()
    }

    #[test]
    fn a_file_arrives_byte_for_byte_whether_chosen_or_carried() {
        let whole = Upload { fields: vec![("pool".into(), "h100".into())], file: Some(FILE.to_vec()) };
        let boundary = boundary("multipart/form-data; boundary=\"b\"").unwrap();
        assert_eq!(parse(&body("\"file\"; filename=\"a.csv\"", FILE), boundary).unwrap(), whole);
        assert_eq!(parse(&body("\"_file\"", carry(FILE).as_bytes()), boundary).unwrap(), whole);
    }

    #[test]
    fn a_body_that_is_cut_short_is_not_taken_for_a_shorter_file() {
        let body = body("\"file\"; filename=\"a.csv\"", FILE);
        assert!((0..body.len() - 2).all(|end| parse(&body[..end], "b").is_none()));
    }
}
