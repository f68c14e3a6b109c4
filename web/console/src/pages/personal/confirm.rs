//! Showing again who one is, before something sensitive.

use berth_iam::SsoPurpose;

use crate::pages::{
    identity::{fields::Way, proof, provider},
    prelude::*,
};

pub async fn show(person: Person) -> Reply {
    let user = person.services.iam.account(&person.ctx).await?;
    let ceremony = if user.second_factor { proof::ask_for_passkey(&person).await? } else { None };
    person.render_public(|| {
        let form = if user.second_factor {
            proof::second_factor(&person, "Confirm", ceremony)
        } else if user.has_password && person.ctx.confined_to().is_none() {
            view! {
                <PostForm submit="Confirm">
                    <Hidden name="next" />
                    <Input
                        name="password"
                        label="Password"
                        kind="password"
                        autocomplete="current-password"
                        autofocus=true
                    />
                </PostForm>
            }
            .into_any()
        } else {
            view! {
                <div class="ways">
                    <Way action="/confirm/sso" label="Continue with single sign-on" primary=true />
                </div>
            }
            .into_any()
        };
        let lede =
            format!("You are signed in as {}. You will not be asked again for 10 minutes.", user.email);
        Page::new("Confirm that it is you").narrow().lede(lede).body(form)
    })
}

pub async fn submit(mut person: Person) -> Reply {
    let proved = proof::check(&person).await;
    let Some(()) = person.attempt(proved)? else { return show(person).await };
    person.done(person.next().as_deref().unwrap_or("/"), "Confirmed. You can go ahead now.").await
}

/// At the provider that the browser came through.
pub async fn at_provider(person: Person) -> Reply {
    provider::start(person.clone(), person.ctx.confined_to().map(Into::into), SsoPurpose::Confirm).await
}
