//! A user's SSH keys.

use crate::pages::prelude::*;

pub async fn show(person: Person) -> Reply {
    let keys = person.services.iam.ssh_keys(&person.ctx, &person.paging()).await?;
    let page = || {
        let table = Table::paged("SSH keys", &keys)
            .column("Name", |key| strong(&key.name))
            .column("Fingerprint", |key| mono(key.fingerprint.clone()))
            .wide()
            .column("Last used", |key| key.last_used_at.map_or_else(|| "Never".into_any(), really_when))
            .wide()
            .column("Expires", |key| key.expires_at.as_ref().map_or("Never".to_owned(), |time| exact_time(time.instant())))
            .actions(|key| view! { <LinkButton href=format!("/ssh-keys/{}/delete", key.id) label="Delete" look=Look::Quiet /> });
        Page::new("SSH keys")
            .lede("A key opens every instance that you can manage, in each of your orgs.")
            .actions(view! { <LinkButton href="/new-ssh-key" label="Add a key" icon=LuPlus look=Look::Primary /> })
            .body(table.or(view! {
                <Empty icon=LuSquareTerminal title="No SSH keys" text="Add one to get a shell on your instances." />
            }))
    };
    person.render(page).await
}
