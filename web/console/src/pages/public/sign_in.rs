//! Signing in and out.

use berth_kernel::Error;
use berth_wire::account::{SignIn, SignUpMode, User};

use crate::{
    DemoSignIn,
    pages::{
        identity::fields::{AddressField, Way},
        prelude::*,
    },
};

pub async fn show(visit: Visit) -> Reply {
    let policy = visit.services.iam.sign_up_policy().await?;
    let demos = visit.settings().demo.iter().flat_map(|demo| &demo.sign_ins);
    let news = match visit.form.value("after") {
        Some("reset") => Some((Tone::Good, "Your password is changed. Sign in with it.")),
        Some("expiry") => {
            Some((Tone::Plain, "Your sign-in has ended. Sign in again, and you are back where you were."))
        }
        _ => None,
    };
    visit.render_public(|| {
        let demos: Vec<_> = demos.map(demo).collect();
        let sign_up =
            (policy.mode != SignUpMode::Invitation).then(|| (" · ", link("/sign-up", "Create an account")));
        Page::new("Sign in").narrow().body(view! {
            {news.map(|(tone, text)| view! { <Notice tone=tone text=text urgent=true /> })}
            <PostForm submit="Sign in">
                <Hidden name="next" />
                <AddressField />
                <Input name="password" label="Password" kind="password" autocomplete="current-password" />
            </PostForm>
            <p class="faint">{link("/forgot-password", "Forgot your password?")} {sign_up}</p>
            <p class="or">"or"</p>
            {other_ways(&visit, policy.provider)}
            {(!demos.is_empty()).then(|| Card::new("Demo sign-ins").body(view! {
                <ul class="items centred">{demos}</ul>
            }))}
        })
    })
}

fn other_ways(visit: &Visit, provider: Option<String>) -> AnyView {
    let provider = provider.map(|name| format!("Continue with {name}"));
    let passkey = visit.services.iam.passkey_origin().map(|_| visit.with_next("/sign-in/passkey"));
    view! {
        <div class="ways">
            {provider.map(|label| view! { <Way action="/sso/sign-in" label=label /> })}
            {passkey.map(|href| view! { <LinkButton href=href label="Use a passkey" icon=LuKeyRound /> })}
            <LinkButton href=visit.with_next("/sso") label="Use single sign-on" icon=LuBuilding2 />
        </div>
    }
    .into_any()
}

fn demo(sign_in: &DemoSignIn) -> AnyView {
    let DemoSignIn { label, email, password } = sign_in.clone();
    let (details, name) = (format!("{email} · {password}"), format!("Use {email}"));
    view! {
        <li>
            {two_lines(strong(label), Some(details))}
            <form method="post" action="/sign-in">
                <Guards />
                <Hidden name="next" />
                <input type="hidden" name="email" value=email />
                <input type="hidden" name="password" value=password />
                <button class="button" aria-label=name>"Use"</button>
            </form>
        </li>
    }
    .into_any()
}

pub async fn submit(mut visit: Visit) -> Reply {
    let request = read!(visit.form, SignIn { email, password, code });
    let signed_in =
        async { visit.services.iam.sign_in(&visit.stranger(), &visit.user_agent, request?).await }.await;
    let Some(credential) = visit.attempt(signed_in)? else { return show(visit).await };
    visit.sign_in(credential, visit.next()).await
}

/// For an account that was just made with the form's password.
pub(super) async fn as_new_user(mut visit: Visit, user: User, next: &str) -> Reply {
    let email = user.email.parse().map_err(Error::internal)?;
    let request = SignIn { email, password: visit.form.get("password")?, code: None };
    let credential = visit.services.iam.sign_in(&visit.stranger(), &visit.user_agent, request).await?;
    visit.sign_in(credential, Some(next.to_owned())).await
}

pub async fn sign_out(visit: Visit) -> Reply {
    visit.sign_out().await?;
    visit.redirect(&visit.with_next("/sign-in"))
}
