//! Form fields. Each is named after its field in the `wire` request, shows what was last typed, and
//! has its error beside it.
//!
//! Leptos does not escape the text of a `<textarea>`, so never write one by hand.

use std::fmt::Display;

use leptos::prelude::*;

use super::{form::Placed, scene};
use crate::format::{Label, zone};

#[derive(Clone)]
pub struct Choice {
    pub value: String,
    pub label: String,
    /// Shown under the label of a radio button or a checkbox.
    pub note: Option<String>,
    /// Shown across from it.
    pub aside: Option<String>,
}

impl Choice {
    pub fn new(value: impl ToString, label: impl ToString) -> Self {
        Self { value: value.to_string(), label: label.to_string(), note: None, aside: None }
    }

    pub fn note(self, note: impl Into<String>) -> Self {
        Self { note: Some(note.into()), ..self }
    }

    pub fn aside(self, aside: impl Into<String>) -> Self {
        Self { aside: Some(aside.into()), ..self }
    }
}

/// Choices that are shown as they are sent, such as names.
pub fn choices(values: impl IntoIterator<Item = impl Display>) -> Vec<Choice> {
    values.into_iter().map(|value| Choice::new(&value, &value)).collect()
}

/// Keeps a choice for each value that is set but no longer listed, or saving would silently drop it.
pub fn with_unlisted(
    listed: impl IntoIterator<Item = Choice>,
    set: &[impl AsRef<str>],
    note: &str,
) -> Vec<Choice> {
    let mut choices: Vec<_> = listed.into_iter().collect();
    for value in set.iter().map(AsRef::as_ref) {
        if !value.is_empty() && choices.iter().all(|choice| choice.value != value) {
            choices.push(Choice::new(value, value).note(note));
        }
    }
    choices
}

pub fn labelled(values: &[impl Label + Display]) -> Vec<Choice> {
    values.iter().map(|value| Choice::new(value, value.label())).collect()
}

#[component]
pub fn Input(
    #[prop(into)] name: String,
    #[prop(into)] label: String,
    #[prop(optional, into)] hint: Option<String>,
    /// What it starts with.
    #[prop(optional, into)]
    value: String,
    /// The input's `type`.
    #[prop(default = "text")]
    kind: &'static str,
    #[prop(default = "off")] autocomplete: &'static str,
    #[prop(optional)] optional: bool,
    #[prop(optional)] autofocus: bool,
    /// Like a password, it is empty when the form comes back.
    #[prop(optional)]
    forgets: bool,
) -> impl IntoView {
    let field = Field::place(&name, hint);
    let label = if kind == "datetime-local" { format!("{label} ({})", zone()) } else { label };
    let value = (!forgets && !matches!(kind, "password" | "file")).then(|| typed(&name, value));
    // The server explains what is wrong with these better than a browser does. Only a date keeps its
    // type, so that the browser stops a half-filled one, which it would send as empty.
    let (kind, keyboard) = match kind {
        "number" => ("text", Some("numeric")),
        "email" | "url" => ("text", Some(kind)),
        _ => (kind, None),
    };
    let control = view! {
        <input
            id=field.id()
            name=name
            type=kind
            inputmode=keyboard
            value=value
            aria-required=(!optional).then_some("true")
            autofocus=autofocus
            autocomplete=autocomplete
            autocapitalize="none"
            spellcheck="false"
            aria-invalid=field.invalid()
            aria-describedby=field.described_by()
        />
    };
    field.around(label, optional, control.into_any())
}

#[component]
pub fn TextArea(
    name: &'static str,
    label: &'static str,
    #[prop(optional, into)] hint: Option<String>,
    #[prop(default = 3)] rows: u32,
    #[prop(optional)] optional: bool,
    /// Like a password, it is empty when the form comes back.
    #[prop(optional)]
    forgets: bool,
) -> impl IntoView {
    let field = Field::place(name, hint);
    let text = if forgets { String::new() } else { typed(name, String::new()) };
    // A browser drops the first line break, which must not be one of the text's.
    let html = format!("\n{}", html_escape::encode_text(&text));
    let control = view! {
        <textarea
            id=field.id()
            name=name
            rows=rows
            aria-required=(!optional).then_some("true")
            autocomplete="off"
            autocapitalize="none"
            spellcheck="false"
            aria-invalid=field.invalid()
            aria-describedby=field.described_by()
            inner_html=html
        ></textarea>
    };
    field.around(label.to_owned(), optional, control.into_any())
}

/// A box for a `bool`.
#[component]
pub fn Tick(
    name: &'static str,
    label: &'static str,
    note: &'static str,
    #[prop(optional)] value: bool,
) -> impl IntoView {
    let (scene, field) = (scene(), Field::place(name, None));
    let ticked = scene.form.value(name).map_or(value && !scene.form.posted, |sent| sent == "true");
    let described_by = field.described_by();
    view! {
        <div class="field">
            <div class="choices">
                <label class="choice">
                    <input type="checkbox" name=name value="true" checked=ticked aria-describedby=described_by />
                    <span><strong>{label}</strong> " " <small>{note}</small></span>
                </label>
            </div>
            {field.about()}
        </div>
    }
}

/// Fields that most people can do without. It starts open if any of `names` has a value or an error.
#[component]
pub fn Fold(label: &'static str, names: &'static [&'static str], children: Children) -> impl IntoView {
    let form = &scene().form;
    let open = names.iter().any(|name| form.given(name).is_some() || form.errors(name).next().is_some());
    view! {
        <details class="disclosure fold" open=open>
            <summary>{label}</summary>
            <div class="fields">{children()}</div>
        </details>
    }
}

#[component]
pub fn Select(
    name: &'static str,
    label: &'static str,
    choices: Vec<Choice>,
    #[prop(optional, into)] hint: Option<String>,
    #[prop(optional, into)] value: String,
    /// Words for choosing nothing.
    #[prop(optional)]
    blank: Option<&'static str>,
) -> impl IntoView {
    let field = Field::place(name, hint);
    let control = view! {
        <select id=field.id() name=name aria-invalid=field.invalid() aria-describedby=field.described_by()>
            {options(blank, choices, &typed(name, value))}
        </select>
    };
    field.around(label.to_owned(), false, control.into_any())
}

#[component]
pub fn Radios(
    name: &'static str,
    label: &'static str,
    choices: Vec<Choice>,
    #[prop(optional, into)] hint: Option<String>,
    #[prop(optional, into)] value: String,
) -> impl IntoView {
    Field::place(name, hint).group(label, "radio", choices, &[typed(name, value)])
}

#[component]
pub fn Checkboxes(
    name: &'static str,
    label: &'static str,
    choices: Vec<Choice>,
    #[prop(optional, into)] hint: Option<String>,
    #[prop(optional)] values: Vec<String>,
) -> impl IntoView {
    let scene = scene();
    let sent: Vec<_> = scene.form.values(name).into_iter().map(str::to_owned).collect();
    let ticked = if scene.form.posted || !sent.is_empty() { sent } else { values };
    Field::place(name, hint).group(label, "checkbox", choices, &ticked)
}

/// Carries a parameter of the page's URL, or else `value`, into the POST.
#[component]
pub fn Hidden(name: &'static str, #[prop(optional, into)] value: String) -> impl IntoView {
    view! { <input type="hidden" name=name value=typed(name, value) /> }
}

pub(super) fn options(blank: Option<&str>, choices: Vec<Choice>, chosen: &str) -> AnyView {
    let option = |Choice { value, label, .. }| {
        let selected = value == chosen;
        view! { <option value=value selected=selected>{label}</option> }
    };
    blank.map(|words| Choice::new("", words)).into_iter().chain(choices).map(option).collect_view().into_any()
}

fn typed(name: &str, default: String) -> String {
    scene().form.value(name).map_or(default, str::to_owned)
}

/// What surrounds any control.
struct Field {
    name: String,
    hint: Option<String>,
    error: Option<String>,
}

impl Field {
    fn place(name: &str, hint: Option<String>) -> Self {
        if let Some(Placed(placed)) = use_context() {
            placed.write_value().push(name.to_owned());
        }
        let error = scene().form.errors(name).map(|error| error.detail.clone()).reduce(|a, b| a + " " + &b);
        Self { name: name.to_owned(), hint, error }
    }

    fn id(&self) -> String {
        format!("field-{}", self.name)
    }

    fn invalid(&self) -> Option<&'static str> {
        self.error.as_ref().map(|_| "true")
    }

    fn described_by(&self) -> Option<String> {
        (self.hint.is_some() || self.error.is_some()).then(|| format!("about-{}", self.name))
    }

    fn about(self) -> Option<AnyView> {
        let id = self.described_by()?;
        let error = self.error.map(|error| view! { <p class="error">{error}</p> });
        let hint = self.hint.map(|hint| view! { <p class="hint">{hint}</p> });
        Some(view! { <div id=id>{error} {hint}</div> }.into_any())
    }

    fn around(self, label: String, optional: bool, control: AnyView) -> AnyView {
        let id = self.id();
        view! {
            <div class="field">
                <div class="label">
                    <label for=id>{label}</label>
                    {optional.then(|| view! { <span aria-hidden="true">"Optional"</span> })}
                </div>
                {control}
                {self.about()}
            </div>
        }
        .into_any()
    }

    fn group(
        self,
        label: &'static str,
        kind: &'static str,
        choices: Vec<Choice>,
        chosen: &[String],
    ) -> AnyView {
        let (name, described_by) = (self.name.clone(), self.described_by());
        let choice = |Choice { value, label, note, aside }| {
            let checked = chosen.contains(&value);
            view! {
                <label class="choice">
                    <input type=kind name=name.clone() value=value checked=checked />
                    <span>
                        <strong>{label}</strong> " " {note.map(|note| view! { <small>{note}</small> })}
                    </span>
                    {aside.map(|aside| view! { <span class="aside">{aside}</span> })}
                </label>
            }
        };
        view! {
            <fieldset class="field" aria-describedby=described_by>
                <legend class="label">{label}</legend>
                <div class="choices">{choices.into_iter().map(choice).collect_view()}</div>
                {self.about()}
            </fieldset>
        }
        .into_any()
    }
}
