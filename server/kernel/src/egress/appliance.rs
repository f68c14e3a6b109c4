//! What calls to the operator's appliances, such as BMCs and UFM, have in common. Each call carries a password.

use berth_types::{Secret, WebUrl, printable};

use crate::{Error, Result};

const MAX_PASSWORD_BYTES: usize = 256;
pub const MAX_QUOTED_CHARS: usize = 200;

/// For a request with the fields `url` and `password`.
pub fn check_login(url: &WebUrl, password: &Secret) -> Result<()> {
    if !url.as_str().starts_with("https://") {
        return Err(Error::invalid("url", "Use https, or the password would travel in the clear."));
    }
    if !(1..=MAX_PASSWORD_BYTES).contains(&password.expose().len()) {
        return Err(Error::invalid("password", format!("Use from 1 to {MAX_PASSWORD_BYTES} bytes.")));
    }
    Ok(())
}

/// An appliance's own words, made fit for an error: one short line, without the password.
pub fn quote(text: &str, password: &Secret) -> String {
    let password = password.expose();
    let text = if password.is_empty() { text.to_owned() } else { text.replace(password, "…") };
    printable(&text.split_whitespace().collect::<Vec<_>>().join(" "), MAX_QUOTED_CHARS)
}
