//! What was typed: the body of a POST or the query of a GET, with the refusal that it has earned.

use std::sync::Arc;

use berth_kernel::{Error, Idempotency, Result};
use berth_wire::{FieldError, Problem};

use super::{
    FromField,
    upload::{MAX_FILE_BYTES, Upload},
};
use crate::paths;

/// Builds a `wire` request from the fields of the same names, or fails with all their errors.
///
/// `read!(form, CreateProject { name, display_name })`
macro_rules! read {
    ($form:expr, $request:ident { $($field:ident),+ $(,)? }) => {
        match ($($form.field(stringify!($field)),)+) {
            ($(Ok($field),)+) => Ok($request { $($field),+ }),
            ($($field,)+) => {
                Err(berth_kernel::Error::Invalid([$($field.err()),+].into_iter().flatten().collect()))
            }
        }
    };
}

pub(crate) use read;

/// Fields that must reach neither a URL nor the stored fingerprint of a request.
const SECRETS: [&str; 5] = ["client_secret", "code", "password", "token", "value"];

#[derive(Clone, Default)]
pub struct Form {
    fields: Vec<(String, String)>,
    file: Option<Arc<[u8]>>,
    /// After a POST, a missing field is an unticked box, and must not fall back to its default.
    pub posted: bool,
    pub refusal: Option<Problem>,
}

impl Form {
    pub fn parse(encoded: &[u8], posted: bool) -> Self {
        Self { fields: form_urlencoded::parse(encoded).into_owned().collect(), posted, ..Self::default() }
    }

    pub(super) fn uploaded(Upload { fields, file }: Upload) -> Self {
        Self { fields, file: file.map(Arc::from), posted: true, refusal: None }
    }

    /// Gives a field that the URL leaves out what it should start with.
    pub fn prefill(&mut self, name: &str, values: impl IntoIterator<Item = impl ToString>) {
        if !self.posted && self.value(name).is_none() {
            self.fields.extend(values.into_iter().map(|value| (name.to_owned(), value.to_string())));
        }
    }

    pub fn replace(&mut self, name: &str, value: String) {
        self.fields.retain(|field| field.0 != name);
        self.fields.push((name.to_owned(), value));
    }

    /// What was sent in the field `file`.
    pub fn file(&self) -> Result<Arc<[u8]>> {
        self.file_within(MAX_FILE_BYTES)
    }

    pub fn file_within(&self, max_bytes: usize) -> Result<Arc<[u8]>> {
        let file = self.file.clone().filter(|file| !file.is_empty());
        let file = file.ok_or_else(|| Error::invalid("file", "Choose a file that has something in it."))?;
        if file.len() > max_bytes {
            return Err(Error::invalid("file", format!("Use at most {} KiB.", max_bytes / 1024)));
        }
        Ok(file)
    }

    pub fn values<'a>(&'a self, name: &str) -> Vec<&'a str> {
        self.fields.iter().filter(|field| field.0 == name).map(|field| field.1.as_str()).collect()
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.values(name).first().copied()
    }

    /// [`Form::value`], unless it is blank.
    pub fn given(&self, name: &str) -> Option<&str> {
        self.value(name).map(str::trim).filter(|value| !value.is_empty())
    }

    pub fn field<T: FromField>(&self, name: &str) -> Result<T, FieldError> {
        let error = |detail| FieldError { field: name.to_owned(), detail };
        T::from_field(&self.values(name)).map_err(error)
    }

    /// One field on its own. For several, [`read!`] reports all their errors at once.
    pub fn get<T: FromField>(&self, name: &str) -> Result<T> {
        self.field(name).map_err(|error| Error::Invalid(vec![error]))
    }

    /// Checks that the name of what is about to be destroyed was typed.
    pub fn confirm(&self, name: &str) -> Result<()> {
        if self.given("confirm") == Some(name) {
            return Ok(());
        }
        Err(Error::invalid("confirm", format!("Type {name} to confirm.")))
    }

    /// Where the "Update summary" button leads: the same form, filled in from its URL.
    pub(super) fn preview_url(&self, path: &str) -> Option<String> {
        self.value("_preview").filter(|_| self.posted)?;
        let fields = self.typed().map(|(name, value)| (name, Some(value).filter(|value| !value.is_empty())));
        paths::local(Some(path)).map(|path| paths::with_query(path, fields))
    }

    /// The fields that a person fills in, less the secrets. The console's own start with an underscore.
    fn typed(&self) -> impl Iterator<Item = &(String, String)> {
        self.fields.iter().filter(|(name, _)| !name.starts_with('_') && !SECRETS.contains(&name.as_str()))
    }

    /// The key that the form was rendered with, which makes a double click count once. Each `row` has its own.
    pub(super) fn idempotency(&self, path: &str, row: &str) -> Result<Option<Idempotency>> {
        let mut body = serde_json::to_vec(&self.typed().collect::<Vec<_>>())?;
        body.extend_from_slice(self.file.as_deref().unwrap_or_default());
        self.given("_key")
            .map(|key| Idempotency::new(format!("{key}{row}").as_bytes(), path, &body))
            .transpose()
    }

    /// The errors of a field and of its items, such as `pools[2]` or `limits.max_gpus`.
    pub fn errors(&self, name: &str) -> impl Iterator<Item = &FieldError> {
        let errors = self.refusal.iter().flat_map(|problem| &problem.errors);
        errors.filter(move |error| error.field == name || error.field.split(['[', '.']).next() == Some(name))
    }
}

#[cfg(test)]
mod tests {
    use berth_wire::{account::SignIn, iam::CreateOrg};

    use super::*;

    #[test]
    fn every_wrong_field_is_reported_at_once() {
        let form = Form::parse(b"name=Not+A+Label&display_name=&currency=XXX", true);
        let Err(Error::Invalid(errors)) = read!(form, CreateOrg { name, display_name, currency }) else {
            panic!("the form was accepted");
        };
        assert_eq!(errors.iter().map(|error| &*error.field).collect::<Vec<_>>(), ["name", "currency"]);
    }

    #[test]
    fn a_secret_stays_out_of_a_preview() {
        let form = Form::parse(b"_preview=&issuer=a&client_secret=b&password=c&code=d&token=e&value=f", true);
        assert_eq!(form.preview_url("/sso").unwrap(), "/sso?issuer=a");
    }

    #[test]
    fn text_is_trimmed_but_a_password_is_not() {
        let form = Form::parse(b"email=+a%40example.com+&password=+secret+", true);
        let request = read!(form, SignIn { email, password, code }).unwrap();
        assert_eq!((request.email.as_str(), request.password.expose()), ("a@example.com", " secret "));
    }
}
