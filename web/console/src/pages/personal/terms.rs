//! Accepting the terms in force, which comes before every other page of the consoles.

use berth_kernel::Error;
use berth_wire::account::AcceptTerms;

use crate::pages::{identity::fields::TermsField, prelude::*};

pub async fn show(person: Person) -> Reply {
    let Some(terms) = person.services.iam.terms_to_accept(&person.ctx).await? else { return person.go_on() };
    person.render_public(|| {
        let lede = format!("The operator published these terms on {}.", local_date(terms.published_at));
        Page::new("Accept the terms").narrow().lede(lede).body(view! {
            <PostForm submit="Continue"><Hidden name="next" /> <TermsField terms=terms /></PostForm>
            <div class="ways"><ActionButton action="/sign-out" label="Sign out" look=Look::Quiet /></div>
        })
    })
}

pub async fn submit(mut person: Person) -> Reply {
    let request = read!(person.form, AcceptTerms { terms })
        .map_err(|_| Error::invalid("terms", "Tick the box to go on."));
    let accepted = async { person.services.iam.accept_terms(&person.writer()?, request?).await }.await;
    let Some(_) = person.accept(accepted)? else { return show(person).await };
    person.go_on()
}
