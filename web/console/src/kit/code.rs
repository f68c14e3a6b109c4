//! Text to copy: commands, ids and secrets.

use berth_islands::CopyButton;
use berth_types::Secret;
use icondata_lu::LuTerminal;
use leptos::prelude::*;

use super::{Icon, Notice, Tone};
use crate::format::Clients;

/// `what` completes "Copy …".
#[component]
pub fn Code(#[prop(into)] text: String, what: &'static str) -> impl IntoView {
    let button = view! { <CopyButton text=text.clone() what=what.to_owned() /> };
    view! { <div class="code"><pre>{text}</pre> {button}</div> }
}

pub fn copyable(text: impl ToString, what: &'static str) -> AnyView {
    let text = text.to_string();
    let button = view! { <CopyButton text=text.clone() what=what.to_owned() /> };
    view! { <span class="copyable"><code title=text.clone()>{text.clone()}</code> {button}</span> }.into_any()
}

/// What a form would send, for each client that can send it. `lacking` says why there is nothing to show yet.
#[component]
pub fn SameRequest(clients: Clients, lacking: Option<&'static str>) -> impl IntoView {
    let way = |id: &'static str, how: &str, what: &'static str, note: AnyView, text: Option<String>| {
        let text = text?;
        let body = match lacking {
            Some(reason) => view! { <p class="faint">{reason}</p> }.into_any(),
            None => view! { <Code text=text what=what /> }.into_any(),
        };
        Some(view! {
            <details class="disclosure" id=id data-live="">
                <summary><Icon icon=LuTerminal /> {format!("The same request {how}")}</summary>
                {body}
                <p class="faint">{note}</p>
            </details>
        })
    };
    let token = view! { "Set " <code>"BERTH_TOKEN"</code> " to an " <a href="/tokens">"API token"</a> "." };
    let login = view! { "Sign in with " <code>"berth login"</code> " first." };
    let provider =
        view! { "The provider reads " <code>"BERTH_URL"</code> " and " <code>"BERTH_TOKEN"</code> "." };
    let ways = [
        way("same-request", "with curl", "command", token.into_any(), Some(clients.curl)),
        way("same-with-cli", "with the CLI", "CLI command", login.into_any(), clients.cli),
        way("same-in-terraform", "in Terraform", "resource", provider.into_any(), clients.terraform),
    ];
    view! { <div class="disclosures">{ways}</div> }
}

/// A secret that was just made. It goes straight into the POST's answer, so that it is never stored.
/// A repeat of that POST has none.
#[component]
pub fn ShownOnce(secret: Option<Secret>, what: &'static str) -> impl IntoView {
    match secret {
        Some(secret) => view! {
            <Notice tone=Tone::Warning text=format!("Copy the {what} now. It cannot be shown again.") />
            <Code text=secret.expose() what=what />
        }
        .into_any(),
        None => {
            let text = format!("The {what} was shown once already. If you did not copy it, make another.");
            view! { <Notice text=text /> }.into_any()
        }
    }
}
