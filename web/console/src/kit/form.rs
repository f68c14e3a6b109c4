//! Forms: a plain POST to the page's own address, which shows the form again if it is refused.

use berth_islands::Preview;
use berth_kernel::token;
use leptos::prelude::*;

use super::{Input, Look, Notice, Tone, scene};

/// The names of the fields that have been rendered, and so have shown their own errors.
#[derive(Clone, Copy)]
pub(super) struct Placed(pub StoredValue<Vec<String>>);

#[component]
pub fn PostForm(
    /// The words on its button.
    submit: &'static str,
    #[prop(default = Look::Primary)] look: Look,
    #[prop(optional, into)] cancel: Option<String>,
    /// The version of what it edits, so that it cannot overwrite someone else's change.
    #[prop(optional)]
    version: Option<i64>,
    /// A link for a refusal: its address and its words.
    #[prop(optional_no_strip)]
    remedy: Option<(String, &'static str)>,
    /// What follows from the fields, such as a price. Its `data-live` parts keep up with them.
    #[prop(optional)]
    summary: Option<AnyView>,
    /// Why the caller may only look at it.
    #[prop(optional_no_strip)]
    unless: Option<String>,
    /// Whether it sends a file, which its handler finds in `Form::file`. It can then have no `summary`.
    #[prop(optional)]
    uploads: bool,
    children: Children,
) -> impl IntoView {
    let scene = scene();
    let placed = Placed(StoredValue::new(Vec::new()));
    provide_context(placed);
    let fields = children();
    if let Some(why) = unless {
        return view! {
            <div class="form">
                <Notice text=format!("You cannot change this. {why}") />
                <fieldset class="fields" disabled=true>{fields}</fieldset>
            </div>
        }
        .into_any();
    }

    // Only once the person has been told of another's change may theirs replace it.
    let told = scene.form.refusal.as_ref().is_some_and(|problem| problem.code == "stale");
    let sent = scene.form.value("_version").filter(|_| scene.form.posted && !told);
    let version = version.map(|version| sent.map_or_else(|| version.to_string(), str::to_owned));
    let (previews, encoding) = (summary.is_some(), uploads.then_some("multipart/form-data"));
    view! {
        <form class="form" method="post" action=scene.uri.path().to_owned() enctype=encoding>
            <Guards />
            <input type="hidden" name="_zone" value=crate::format::zone().to_string() />
            {version.map(|version| view! { <input type="hidden" name="_version" value=version /> })}
            {refusal(placed).map(|text| view! {
                <Notice tone=Tone::Bad text=text remedy=remedy urgent=true />
            })}
            <div class="fields">{fields}</div>
            <div class="finish">
                {summary}
                <div class="buttons">
                    <button class=look.class()>{submit}</button>
                    {previews.then(|| view! { <Preview /> })}
                    {cancel.map(|href| view! { <a class="button quiet" href=href>"Cancel"</a> })}
                </div>
            </div>
        </form>
    }
    .into_any()
}

/// The CSRF token, and an idempotency key that makes a double click count once.
#[component]
pub fn Guards() -> impl IntoView {
    view! {
        <input type="hidden" name="_csrf" value=scene().csrf.clone() />
        <input type="hidden" name="_key" value=token::mint("form_").expose().to_owned() />
    }
}

/// Destroying something asks for its name and says what is lost. Its handler calls `Form::confirm`.
#[component]
pub fn Confirm(
    #[prop(into)] name: String,
    #[prop(into)] loss: String,
    submit: &'static str,
    #[prop(into)] cancel: String,
) -> impl IntoView {
    view! {
        <PostForm submit=submit look=Look::Danger cancel=cancel>
            <Notice tone=Tone::Warning text=loss />
            <Input name="confirm" label=format!("Type {name} to confirm") autofocus=true />
        </PostForm>
    }
}

/// The part of a refusal that no field shows.
fn refusal(Placed(placed): Placed) -> Option<String> {
    let scene = scene();
    let problem = scene.form.refusal.as_ref()?;
    if problem.code == "stale" {
        return Some(
            "Someone changed this after you opened it. Save again to replace their change.".to_owned(),
        );
    }
    if scene.form.errors("Idempotency-Key").next().is_some() {
        return Some(
            "You have sent this form before, with other values. Send it again to go ahead.".to_owned(),
        );
    }
    let beside: Vec<_> = placed.read_value().iter().flat_map(|name| scene.form.errors(name)).collect();
    let rest: Vec<_> = problem.errors.iter().filter(|error| !beside.contains(error)).collect();
    Some(match (beside.len(), rest.len()) {
        (1, 0) => "Nothing was changed. Check the marked field.".to_owned(),
        (2.., 0) => "Nothing was changed. Check the marked fields.".to_owned(),
        (0, 1) => rest[0].detail.clone(),
        _ => problem.detail.clone(),
    })
}

#[cfg(test)]
mod tests {
    use berth_kernel::Error;
    use berth_types::RequestId;

    use super::*;
    use crate::{http::Form, kit::Scene};

    fn refused(body: &str, error: Error) -> String {
        let mut form = Form::parse(body.as_bytes(), true);
        form.refusal = Some(error.into_problem(RequestId::generate()));
        Scene::at("/edit", form).render(|| {
            view! {
                <PostForm submit="Save" version=7>
                    <Input name="name" label="Name" />
                    <Input name="password" label="Password" kind="password" />
                </PostForm>
            }
            .into_any()
        })
    }

    #[test]
    fn a_refused_form_keeps_its_input_as_text_but_not_its_password() {
        let html = refused("name=%22%3E%3Cb%3E&password=hunter2", Error::invalid("name", "Not <b>."));
        assert!(html.contains(r#"value="&quot;&gt;&lt;b&gt;""#) && html.contains("Not &lt;b&gt;."), "{html}");
        assert!(!html.contains("<b>") && !html.contains("hunter2"), "{html}");
    }

    #[test]
    fn an_error_for_a_field_that_the_form_lacks_is_still_shown() {
        assert!(refused("", Error::invalid("purchase", "Not on sale.")).contains("Not on sale."));
    }

    #[test]
    fn the_version_moves_on_only_after_a_warning() {
        let version = |number| format!(r#"name="_version" value="{number}""#);
        assert!(refused("_version=6", Error::invalid("name", "No.")).contains(&version(6)));
        assert!(refused("_version=6", Error::Stale).contains(&version(7)));
    }
}
