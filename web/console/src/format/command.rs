//! Commands for people to paste into a shell.

use berth_commands::spell;
use serde_json::Value;

use super::terraform::terraform;

const NEXT_LINE: &str = " \\\n  ";
const TOKEN: &str = "-H \"Authorization: Bearer $BERTH_TOKEN\"";

/// One request, as each client makes it.
pub struct Clients {
    pub curl: String,
    pub cli: Option<String>,
    pub terraform: Option<String>,
}

impl Clients {
    /// `url` is that of `path`. A `body` that is null is none.
    pub fn of(method: &str, url: &str, path: &str, body: &Value) -> Self {
        let cli = spell(method, path, body).map(cli);
        Self { curl: curl(method, url, body), cli, terraform: terraform(method, path, body) }
    }

    /// For a POST whose body is a CSV file, as it is. `url` has the `query` already.
    pub fn of_csv(url: &str, path: &str, query: &Value, file: &str) -> Self {
        Self::of_file(url, path, query, file, "text/csv")
    }

    /// [`Clients::of_csv`] for any kind of file.
    pub fn of_file(url: &str, path: &str, query: &Value, file: &str, media_type: &str) -> Self {
        let with_file = |mut phrases: Vec<Vec<String>>| {
            phrases.push(vec![file.to_owned()]);
            cli(phrases)
        };
        let curl = call("POST", url, Some((media_type, format!("--data-binary @{}", shell_word(file)))));
        Self { curl, cli: spell("POST", path, query).map(with_file), terraform: None }
    }

    /// For a route that anyone may call.
    pub fn without_token(self) -> Self {
        Self { curl: self.curl.replace(&format!("{NEXT_LINE}{TOKEN}"), ""), ..self }
    }
}

fn cli(phrases: Vec<Vec<String>>) -> String {
    phrases.into_iter().map(command_text).collect::<Vec<_>>().join(NEXT_LINE)
}

/// Fields that are null are left out.
fn curl(method: &str, url: &str, body: &Value) -> String {
    let mut body = body.clone();
    if let Some(fields) = body.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    call(
        method,
        url,
        (!body.is_null()).then(|| ("application/json", format!("-d {}", shell_word(&body.to_string())))),
    )
}

/// `body` is a media type, and the option that sends it.
fn call(method: &str, url: &str, body: Option<(&str, String)>) -> String {
    let implied = if body.is_some() { "POST" } else { "GET" };
    let method = if method == implied { String::new() } else { format!("-X {method} ") };
    let body =
        body.into_iter().flat_map(|(media_type, data)| [format!("-H 'Content-Type: {media_type}'"), data]);
    let lines = [format!("curl {method}{}", shell_word(url)), TOKEN.to_owned()].into_iter().chain(body);
    lines.collect::<Vec<_>>().join(NEXT_LINE)
}

/// A command as it is typed into one field.
pub fn command_text(words: impl IntoIterator<Item = impl ToString>) -> String {
    words.into_iter().map(|word| shell_word(&word.to_string())).collect::<Vec<_>>().join(" ")
}

/// Quoted so that a POSIX shell takes it as one word and expands nothing in it.
pub fn shell_word(text: &str) -> String {
    // zsh takes `=name` for the path of a program.
    let plain = !text.is_empty()
        && !text.starts_with('=')
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_./:@=".contains(&b));
    if plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_reads_back_exactly_what_was_typed() {
        let body = serde_json::json!({ "display_name": "it's $(date) `id` \\ \"x\"" });
        let words = shlex::split(&curl("POST", "http://[::1]:80/v1/orgs", &body)).unwrap();
        assert_eq!((&*words[1], words.last().unwrap()), ("http://[::1]:80/v1/orgs", &body.to_string()));
        // Unlike a shell, `shlex` takes a continued line for an empty word.
        let line = Clients::of("PATCH", "", "/v1/orgs/acme", &body).cli.unwrap().replace("\\\n", "");
        let words = shlex::split(&line).unwrap();
        let typed = body["display_name"].as_str().unwrap();
        assert_eq!(words, ["berth", "org", "edit", "--org", "acme", "--display-name", typed]);
    }
}
