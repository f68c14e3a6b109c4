//! Free text from people, and from programs whose output cannot be refused.

use crate::{ParseError, textual::checked_text};

checked_text!(
    DisplayName,
    |text| one_line(text, 100),
    "One line of up to 100 characters.",
    "Vision research"
);
checked_text!(
    Note,
    |text| one_line(text, 500),
    "One line of up to 500 characters.",
    "Fan 3 is being replaced"
);
checked_text!(CommandWord, |text| one_line(text, 1000), "A program or one of its arguments.", "sleep");
checked_text!(
    Email,
    check_email,
    "An e-mail address. Addresses match without regard to case.",
    "you@example.com"
);
checked_text!(Country, check_country, "An ISO 3166 code of two capital letters.", "FI");
checked_text!(MigProfile, check_mig_profile, "The size of a MIG slice: a whole GPU instance.", "3g.40gb");

impl Email {
    /// The link that writes to it. An address may hold a `?` or a `%`, which mean something else there.
    pub fn mailto(&self) -> String {
        let encoded: String = url::form_urlencoded::byte_serialize(self.as_str().as_bytes()).collect();
        format!("mailto:{}", encoded.replace("%40", "@"))
    }

    /// In lower case.
    pub fn domain(&self) -> String {
        self.as_str().rsplit('@').next().unwrap_or_default().to_lowercase()
    }
}

fn one_line(text: &str, max_chars: usize) -> Result<(), ParseError> {
    if text.trim().is_empty() {
        Err(ParseError::new("Enter some text."))
    } else if text.chars().count() > max_chars {
        Err(ParseError::new(format!("Use at most {max_chars} characters.")))
    } else if text.chars().any(char::is_control) {
        Err(ParseError::new("Remove control characters, such as line breaks and NUL."))
    } else {
        Ok(())
    }
}

fn check_email(text: &str) -> Result<(), ParseError> {
    let plain = |part: &str| {
        !part.is_empty()
            && !part.chars().any(|c| c.is_whitespace() || c.is_control() || "@<>,;\"".contains(c))
    };
    match text.split_once('@') {
        // Some letters of other scripts have an ASCII one as their lower case, and would match its address.
        Some((_, domain)) if !domain.is_ascii() => {
            Err(ParseError::new("Write the part after the @ in ASCII, in its xn-- form."))
        }
        Some((local, domain)) if text.len() <= 254 && plain(local) && domain.split('.').all(plain) => Ok(()),
        _ => Err(ParseError::new("Enter an e-mail address such as you@example.com, of at most 254 bytes.")),
    }
}

fn check_country(text: &str) -> Result<(), ParseError> {
    match text {
        "UK" => Err(ParseError::new("The code of the United Kingdom is GB.")),
        _ if text.len() == 2 && text.bytes().all(|byte| byte.is_ascii_uppercase()) => Ok(()),
        _ => Err(ParseError::new("Use the country's code of two capital letters, such as FI.")),
    }
}

fn check_mig_profile(text: &str) -> Result<(), ParseError> {
    let number =
        |digits: &str| (1..=3).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit());
    match text.strip_suffix("gb").and_then(|rest| rest.split_once("g.")) {
        Some((compute, memory)) if number(compute) && number(memory) => Ok(()),
        Some((compute, _)) if compute.contains("c.") => Err(ParseError::new(
            "That is a compute instance, which shares memory with its neighbours. Name a whole GPU instance, such as 3g.40gb.",
        )),
        _ => Err(ParseError::new("Name a MIG profile, such as 3g.40gb.")),
    }
}

/// Makes an outside program's text safe to store and show: control characters other than line
/// feeds and tabs become U+FFFD, and the text is cut to `max_chars`.
pub fn printable(text: &str, max_chars: usize) -> String {
    let safe =
        |c: char| if c.is_control() && c != '\n' && c != '\t' { char::REPLACEMENT_CHARACTER } else { c };
    text.chars().take(max_chars).map(safe).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn display_names_take_any_script_but_no_control_characters() {
        assert!("研究 <b>&</b> 🚀".parse::<DisplayName>().is_ok());
        for bad in ["", "  ", "a\0b", "a\nb", &"é".repeat(101)] {
            assert!(bad.parse::<DisplayName>().is_err(), "{bad:?}");
        }
    }

    #[test]
    fn addresses_have_one_at_sign_and_nothing_that_could_split_a_header() {
        assert!("O'Neil+gpu@Example.com".parse::<Email>().is_ok());
        for bad in ["a", "@b", "a@", "a@b@c", "a@b..c", "a b@c", "a@b\r\nBcc: c", "a@b,c", "a@İ.com"] {
            assert!(bad.parse::<Email>().is_err(), "{bad:?}");
        }
    }

    #[test]
    fn outside_text_is_mended_instead_of_refused() {
        assert_eq!(printable("a\0b\nçde", 5), "a\u{fffd}b\nç");
    }
}
