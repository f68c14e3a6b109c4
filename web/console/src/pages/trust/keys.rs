//! What an org's and a pool's signing keys have in common.

use berth_wire::signing::SigningKey;

use crate::pages::prelude::*;

/// `owner` gives the address that a key's own is under.
pub(super) fn columns<'a>(
    table: Table<'a, SigningKey>,
    owner: impl Fn(&SigningKey) -> String,
    unless: Option<String>,
) -> Table<'a, SigningKey> {
    table
        .column("Key", |key| strong(&key.name))
        .wide()
        .column("SHA-256", |key| copyable(&key.fingerprint, "fingerprint"))
        .wide()
        .number("Added", |key| when(key.created_at))
        .actions(|key| {
            let action = format!("{}/signing-keys/{}/delete", owner(key), key.id);
            view! { <ActionButton action=action label="Remove" look=Look::Quiet unless=unless.clone() /> }
        })
}

#[component]
pub(super) fn KeyFields() -> impl IntoView {
    view! {
        <Input name="name" label="Name" hint="Refusals name the key by it." />
        <TextArea name="public_key" label="Public key" rows=5 forgets=true hint="The content of cosign.pub." />
    }
}
