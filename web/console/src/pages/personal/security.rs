//! How an account is signed in to, and where it is.

use berth_wire::{account::Factor, sso::LinkedProvider};

use super::browsers;
use crate::pages::prelude::*;

pub async fn show(person: Person) -> Reply {
    let (iam, ctx) = (&person.services.iam, &person.ctx);
    let signed_in = iam.browsers(ctx, &person.paging()).await?;
    if let Some(why) = person.confinement() {
        let body = || (view! { <Notice text=why /> }, browsers::card(&signed_in));
        return person.render(|| Page::new("Security").body(body())).await;
    }
    let (user, factors) = (iam.account(ctx).await?, iam.factors(ctx).await?);
    let (codes, provider) = (iam.recovery_codes(ctx).await?.unused, iam.sign_up_policy().await?.provider);
    let linked = iam.linked_providers(ctx).await?;
    let page = || {
        let ways = view! {
            <ul class="items centred">
                {password(user.has_password)}
                {user.second_factor.then(|| recovery_codes(codes))}
                {linked.iter().map(linked_provider).collect::<Vec<_>>()}
                {providers(provider.filter(|_| linked.iter().all(|linked| linked.org.is_some())))}
            </ul>
        };
        Page::new("Security").body((
            second_factors(&factors, iam.passkey_origin().is_some()),
            Card::new("Signing in").body(ways),
            browsers::card(&signed_in),
        ))
    };
    person.render(page).await
}

fn second_factors(factors: &[Factor], passkeys_work: bool) -> AnyView {
    let name = |factor: &Factor| two_lines(strong(&factor.name), Some(factor.kind.label().to_owned()));
    let text = "Add one, so that your password alone does not open your account.";
    let table = Table::new("Second factors", factors)
        .column("Name", name)
        .wide()
        .column("Added", |factor| when(factor.created_at))
        .column("Last used", |factor| or_dash(factor.last_used_at.map(really_when)))
        .actions(|factor| {
            let href = format!("/factors/{}/remove", factor.id);
            view! { <LinkButton href=href label="Remove" look=Look::Quiet /> }
        })
        .or(view! { <Empty icon=LuShieldCheck title="No second factor" text=text /> });
    let unless =
        (!passkeys_work).then(|| "Passkeys need a host name in the installation's address.".to_owned());
    let add = view! {
        <div class="buttons">
            <LinkButton href="/new-passkey" label="Add a passkey" icon=LuKeyRound unless=unless />
            <LinkButton href="/new-authenticator" label="Add an authenticator app" icon=LuSmartphone />
        </div>
    };
    Card::new("Second factors")
        .note("Asked for at sign-in, and again before sensitive changes.")
        .aside(add)
        .body(table)
}

fn row(name: impl Into<String>, note: impl Into<String>, action: impl IntoAny) -> AnyView {
    let words = two_lines(strong(name), Some(note.into()));
    view! { <li>{words} {action.into_any()}</li> }.into_any()
}

fn password(is_set: bool) -> AnyView {
    let (note, label) = if is_set {
        ("Changing it signs out your other browsers.", "Change password")
    } else {
        ("You have none.", "Set a password")
    };
    row("Password", note, view! { <LinkButton href="/change-password" label=label /> })
}

fn recovery_codes(unused: i64) -> AnyView {
    let note = format!("{unused} left. Each stands in for your second factor once.");
    row("Recovery codes", note, view! { <LinkButton href="/recovery-codes" label="Replace codes" /> })
}

fn linked_provider(provider: &LinkedProvider) -> AnyView {
    let note = format!(
        "The identity provider of {}. It signs you in.",
        provider.org.as_deref().unwrap_or("this installation")
    );
    let href = format!("/providers/{}/unlink", provider.id);
    row(&provider.display_name, note, view! { <LinkButton href=href label="Unlink" /> })
}

fn providers(installation: Option<String>) -> impl IntoView {
    let own = installation.map(|name| {
        let link = view! { <ActionButton action="/sso/link" label="Link provider" /> };
        row(name, "The identity provider of this installation. Link it to sign in through it.", link)
    });
    let link = view! { <LinkButton href="/link-provider" label="Link an org's provider" /> };
    (
        own,
        row(
            "Single sign-on",
            "An org's identity provider signs you in once it is linked to your account.",
            link,
        ),
    )
}
