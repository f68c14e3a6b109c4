//! What a user's tokens and a service account's keys have in common.

use berth_wire::credentials::{CreateToken, Token};

use super::names::NAME_HINT;
use crate::pages::prelude::*;

/// `base` is the address that the tokens' names go under.
pub fn table<'a>(tokens: &'a berth_wire::Page<Token>, base: &str) -> Table<'a, Token> {
    Sorted::page(tokens)
        .named(|token| &token.name)
        .by("Name", |token| &token.name)
        .by("Created", |token| token.created_at)
        .by("Last used", |token| token.last_used_at)
        .table("Credentials")
        .column("Name", |token| strong(&token.name))
        .column("Secret", |token| mono(format!("…{}", token.hint)))
        .wide()
        .column("Created", |token| when(token.created_at))
        .column("Last used", last_use)
        .wide()
        .column("Expires", expiry)
        .actions(|token| {
            // Names need not be unique, and a namesake may be on another page.
            let namesakes = tokens.items.iter().filter(|other| other.name == token.name).count();
            let whole = tokens.next_cursor.is_none() && scene().form.given("cursor").is_none();
            let which = if whole && namesakes == 1 { token.name.clone() } else { token.id.to_string() };
            view! { <LinkButton href=format!("{base}/{which}/delete") label="Delete" look=Look::Quiet /> }
        })
}

pub fn request(visit: &Visit) -> Result<CreateToken> {
    read!(visit.form, CreateToken { name, expires_at })
}

#[component]
pub fn TokenFields() -> impl IntoView {
    view! {
        <Input name="name" label="Name" hint=NAME_HINT autofocus=true />
        <Input
            name="expires_at"
            label="Expires"
            kind="datetime-local"
            optional=true
            hint="Without a time, it works until it is deleted."
        />
    }
}

pub fn form(visit: &Visit, submit: &'static str, api_path: &str, back: &str) -> AnyView {
    view! {
        <PostForm submit=submit cancel=back summary=visit.same_request(api_path, request(visit))>
            <TokenFields />
        </PostForm>
    }
    .into_any()
}

pub fn reveal(visit: &Visit, token: Token, what: &'static str, back: &str) -> AnyView {
    let url = shell_word(&visit.settings().url("/v1/me"));
    let trial = Card::new("Try it").note(format!("With the {what} in BERTH_TOKEN:")).body(view! {
        <Code text=format!("curl {url} -H \"Authorization: Bearer $BERTH_TOKEN\"") what="command" />
    });
    view! {
        <ShownOnce secret=token.token what=what />
        {trial}
        <div><LinkButton href=back label="Done" look=Look::Primary /></div>
    }
    .into_any()
}

pub fn expiry(token: &Token) -> String {
    token.expires_at.as_ref().map_or("Never".to_owned(), |time| exact_time(time.instant()))
}

pub fn last_use(token: &Token) -> AnyView {
    match token.last_used_at {
        Some(time) => two_lines(really_when(time), token.last_used_ip.clone()),
        None => "Never".into_any(),
    }
}
