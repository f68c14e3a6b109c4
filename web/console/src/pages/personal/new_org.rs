//! Founding an org.

use berth_kernel::Error;
use berth_types::Currency;
use berth_wire::iam::CreateOrg;

use crate::{
    pages::{prelude::*, shared::names::NameFields},
    paths::OrgPaths,
};

fn request(visit: &Visit) -> Result<CreateOrg> {
    read!(visit.form, CreateOrg { name, display_name, currency })
}

pub async fn show(person: Person) -> Reply {
    match person.services.iam.check_may_found(&person.ctx).await {
        Err(Error::Forbidden(why)) => return person.render(|| cannot_found(why)).await,
        other => other?,
    }
    let currency = person.services.catalog.settings().currency.to_string();
    let page = || {
        Page::new("New org")
            .narrow()
            .lede(
                "An org has its own members, quota and bill. \
                   To join one instead, open the invitation that its admin sent you by mail.",
            )
            .body(view! {
                <PostForm submit="Create org" summary=person.same_request("/orgs", request(&person))>
                    <NameFields />
                    <Select
                        name="currency"
                        label="Currency"
                        choices=choices(Currency::ALL)
                        value=currency
                        hint="It cannot change later, and the org can order only what has a price in it."
                    />
                </PostForm>
            })
    };
    person.render(page).await
}

fn cannot_found(why: String) -> Page {
    Page::new("New org").narrow().body(view! {
        <Notice text=why />
        <p class="faint">"To join an org, open the invitation that its admin sent you by mail."</p>
    })
}

pub async fn submit(mut person: Person) -> Reply {
    let org = async { person.services.iam.create_org(&person.writer()?, request(&person)?).await }.await;
    let Some(org) = person.accept(org)? else { return show(person).await };
    let message = format!("Created {}, with the project default.", org.display_name);
    let founded = OrgPaths::new(&org.name);
    let order = |offering| paths::with(&founded.project("default").new_instance(), "offering", offering);
    let next = person.wish.as_ref().map_or_else(|| founded.home(), order);
    person.done(&next, message).await
}
