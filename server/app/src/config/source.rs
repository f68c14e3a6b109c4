//! Reading settings from a TOML file with environment variables laid over it. Errors name the key,
//! and never quote a line, which could hold a password.

use std::{collections::HashMap, fs::File, io::Read, path::Path};

use anyhow::{Context, anyhow, bail, ensure};
use serde::de::DeserializeOwned;
use toml::{Table, Value};

const PREFIX: &str = "BERTH_SERVER_";
/// In a variable's name, this stands for the dot in a key.
const DOT: &str = "__";
/// With [`FROM_FILE`] after it, each names a file that holds its value.
pub const SECRETS: [&str; 5] =
    ["database_url", "encryption_keys", "mail.url", "stripe.secret_key", "stripe.webhook_secrets"];
const FROM_FILE: &str = "_file";
const MAX_FILE_BYTES: u64 = 1 << 20;

pub fn read<T: DeserializeOwned>(
    file: Option<&Path>,
    variables: impl Iterator<Item = (String, String)>,
) -> anyhow::Result<T> {
    let mut table = match file {
        Some(file) => parse_file(file)?,
        None => Table::new(),
    };
    let mut overridden = Vec::<(String, String)>::new();
    let mut guessed = HashMap::new();
    for (variable, value) in variables {
        let Some(key) = variable.strip_prefix(PREFIX).map(|name| name.to_lowercase().replace(DOT, "."))
        else {
            continue;
        };
        let (key, value) = match key.strip_suffix(FROM_FILE).filter(|key| SECRETS.contains(key)) {
            Some(key) => (key.to_owned(), read_secret(Path::new(&value)).with_context(|| variable.clone())?),
            None if SECRETS.contains(&&*key) => (key, value.into()),
            None => {
                guessed.insert(key.clone(), value.clone());
                (key, typed(value))
            }
        };
        if let Some((_, other)) = overridden.iter().find(|(known, _)| *known == key) {
            bail!("{key}: Set either {other} or {variable}.");
        }
        set(&mut table, &key, value).with_context(|| variable.clone())?;
        overridden.push((key, variable));
    }
    loop {
        let error = match serde_path_to_error::deserialize(table.clone()) {
            Ok(settings) => return Ok(settings),
            Err(error) => error,
        };
        let (key, message) = (error.path().to_string(), error.inner().message());
        // A variable has no quotes, so only its setting can say that `2024` or `true` is text.
        if let Some(text) = guessed.remove(&key).filter(|_| message.starts_with("invalid type")) {
            set(&mut table, &key, text.into())?;
            continue;
        }
        let variable = overridden.iter().find(|(overridden, _)| overridden.starts_with(&key));
        let origin = variable.map(|(_, variable)| format!(" (from {variable})")).unwrap_or_default();
        bail!("{key}{origin}: {}", message.replace("unknown field", "unknown setting"));
    }
}

/// Without a byte-order mark. An error names the file.
pub fn read_text(file: &Path) -> anyhow::Result<String> {
    let read = || {
        let mut bytes = Vec::new();
        File::open(file)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "the file is larger than 1 MiB");
        let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        let text = text.context("the file is not in UTF-8; save it again with that encoding")?;
        Ok(text.trim_start_matches('\u{feff}').to_owned())
    };
    read().with_context(|| file.display().to_string())
}

/// Several values can be on lines of their own.
fn read_secret(file: &Path) -> anyhow::Result<Value> {
    let text = read_text(file)?;
    let lines = text.split(['\n', '\r']).map(|line| line.trim().trim_end_matches(','));
    let lines = Vec::from_iter(lines.filter(|line| !line.is_empty()));
    ensure!(!lines.is_empty(), "{}: the file is empty", file.display());
    Ok(lines.join(",").into())
}

fn parse_file(file: &Path) -> anyhow::Result<Table> {
    let mut table = parse(&read_text(file)?).with_context(|| file.display().to_string())?;
    for key in SECRETS {
        let (section, name) = match key.split_once('.') {
            Some((section, name)) => (table.get_mut(section).and_then(Value::as_table_mut), name),
            None => (Some(&mut table), key),
        };
        let Some(section) = section else { continue };
        let Some(path) = section.remove(&format!("{name}{FROM_FILE}")) else { continue };
        ensure!(!section.contains_key(name), "{key}: Set either this or {key}{FROM_FILE}.");
        let path = path.as_str().with_context(|| format!("{key}{FROM_FILE}: Use a path, in quotes."))?;
        let secret = read_secret(&file.parent().unwrap_or(file).join(path));
        section.insert(name.to_owned(), secret.with_context(|| format!("{key}{FROM_FILE}"))?);
    }
    Ok(table)
}

fn parse(text: &str) -> anyhow::Result<Table> {
    text.parse().map_err(|error: toml::de::Error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let line = before.matches('\n').count();
        let key = text
            .lines()
            .nth(line)
            .and_then(|line| line.split_once('='))
            .map(|(key, _)| format!(" ({})", key.trim()));
        anyhow!("line {}{}: {}", line + 1, key.unwrap_or_default(), error.message())
    })
}

fn set(table: &mut Table, key: &str, value: Value) -> anyhow::Result<()> {
    match key.split_once('.') {
        None => drop(table.insert(key.to_owned(), value)),
        Some((section, rest)) => match table.entry(section).or_insert_with(|| Table::new().into()) {
            Value::Table(section) => set(section, rest, value)?,
            _ => bail!("{section} is a single setting, and has none inside it"),
        },
    }
    Ok(())
}

fn typed(text: String) -> Value {
    text.parse()
        .map(Value::Integer)
        .or_else(|_| text.parse().map(Value::Boolean))
        .unwrap_or(Value::String(text))
}
