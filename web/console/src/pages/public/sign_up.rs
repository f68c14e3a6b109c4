//! Creating an account: first the address, and then, behind the link that goes to it, the rest.

use berth_iam::Invitee;
use berth_wire::account::{Address, SignUp, SignUpMode, SignUpPolicy};

use super::sign_in;
use crate::pages::{
    identity::fields::{AddressField, NewPasswordField, TermsField, dead_end},
    prelude::*,
};

const TITLE: &str = "Create an account";

pub async fn show(mut visit: Visit) -> Reply {
    let policy = visit.services.iam.sign_up_policy().await?;
    let Ok(token) = visit.form.get("token") else {
        return visit.render_public(|| first_step(&visit, policy.mode));
    };
    let invitee = visit.services.iam.invitee(&token).await;
    match visit.attempt(invitee)? {
        Some(invitee) => visit.render_public(|| second_step(invitee, policy)),
        None => dead_end(&visit, TITLE, ("/sign-up".to_owned(), "Start again")),
    }
}

fn first_step(visit: &Visit, mode: SignUpMode) -> Page {
    let page = Page::new(TITLE).narrow();
    let sign_in = paths::with_query("/sign-in", [("next", visit.wish.as_ref().map(paths::order))]);
    let sign_in = view! { <p class="faint">"Have one already? " {link(sign_in, "Sign in")}</p> };
    let lede = match mode {
        SignUpMode::Open => "You get a link by mail, and choose your password there.",
        SignUpMode::Approval => {
            "You get a link by mail. The operator approves each account before it can found an org."
        }
        SignUpMode::Invitation => {
            return page
                .lede("Sign-up here is by invitation. Ask the operator, or an admin of your org.")
                .body(sign_in);
        }
    };
    let wish = visit
        .wish
        .as_ref()
        .map(|offering| format!("Ordering {offering} takes an account. "))
        .unwrap_or_default();
    page.lede(wish + lede).body(view! { <PostForm submit="Send link"><AddressField /></PostForm> {sign_in} })
}

fn second_step(Invitee { email, org, has_account, .. }: Invitee, policy: SignUpPolicy) -> Page {
    let page = Page::new(TITLE).narrow();
    if has_account {
        let sign_in = view! { <div class="ways"><LinkButton href="/sign-in" label="Sign in" /></div> };
        return page.lede(format!("{email} has an account already.")).body(sign_in);
    }
    let lede = match org {
        Some(org) => format!("For {email}, to join {org}."),
        None => format!("For {email}."),
    };
    page.lede(lede).body(view! {
        <PostForm submit="Create account">
            <Hidden name="token" />
            // For a password manager to file the password under.
            <input hidden=true autocomplete="username" value=email />
            <Input name="display_name" label="Your name" autocomplete="name" autofocus=true />
            <NewPasswordField label="Password" />
            {policy.terms.map(|terms| view! { <TermsField terms=terms /> })}
        </PostForm>
    })
}

pub async fn submit(mut visit: Visit) -> Reply {
    let iam = &visit.services.iam;
    if visit.form.given("token").is_none() {
        let request = read!(visit.form, Address { email });
        let asked = async { iam.request_sign_up(&visit.stranger(), request?).await }.await;
        let Some(()) = visit.attempt(asked)? else { return show(visit).await };
        return visit.redirect("/check-mail");
    }
    let request = read!(visit.form, SignUp { token, display_name, password, terms });
    let user = async { iam.sign_up(&visit.stranger(), request?).await }.await;
    let Some(user) = visit.attempt(user)? else { return show(visit).await };
    sign_in::as_new_user(visit, user, "/").await
}
