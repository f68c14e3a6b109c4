//! Connecting an OpenID Connect provider: an org's, or the installation's.

use berth_kernel::{Error, Scope};
use berth_types::Note;
use berth_wire::{
    access::OperatorRole,
    sso::{Provider, SetProvider},
};

use crate::pages::prelude::*;

pub async fn load(visit: &Visit, scope: Scope<'_>) -> Result<Option<Provider>> {
    match visit.services.iam.provider(&visit.ctx, scope).await {
        Err(Error::NotFound("provider")) => Ok(None),
        found => found.map(Some),
    }
}

/// The field that lists the provider's groups whose members get this operator role.
pub fn groups_field(role: OperatorRole) -> &'static str {
    match role {
        OperatorRole::Admin => "admin_groups",
        OperatorRole::Support => "support_groups",
        OperatorRole::Finance => "finance_groups",
        OperatorRole::Hardware => "hardware_groups",
    }
}

pub async fn save(visit: &Visit, scope: Scope<'_>) -> Result<Provider> {
    let mut request = read!(
        visit.form,
        SetProvider {
            display_name,
            issuer,
            client_id,
            client_secret,
            scopes,
            groups_claim,
            checks_second_factor,
            default_role,
            operator_groups
        }
    )?;
    for &role in OperatorRole::ALL {
        for group in visit.form.get::<Vec<Note>>(groups_field(role))? {
            if request.operator_groups.insert(group.clone(), role).is_some_and(|other| other != role) {
                return Err(Error::invalid(groups_field(role), format!("List {group} under one role only.")));
            }
        }
    }
    // An idempotency key would store a fingerprint of the secret.
    visit.services.iam.set_provider(&visit.writer()?.with_idempotency(None), scope, request).await
}

/// What the provider must be told first, and in the demo what to tell Berth.
pub fn registration(visit: &Visit, org: Option<&str>) -> AnyView {
    let redirect = Card::new("Redirect URI")
        .note(
            "Register this console at the provider as a web application that uses the code flow, with this address.",
        )
        .body(view! { <Code text=visit.services.iam.redirect_uri(org) what="redirect URI" /> });
    let demo = visit.settings().demo.as_ref().and_then(|demo| demo.provider.as_ref()).map(|demo| {
        let facts = Facts::new()
            .row("Issuer", copyable(&demo.issuer, "issuer"))
            .row("Client id", copyable(demo.client_id, "client id"))
            .row("Client secret", copyable(demo.client_secret, "client secret"));
        Card::new("The demo's test provider")
            .note("It signs anyone in, with the address and groups that they type. In the demo, a domain that ends in .example verifies at once.")
            .body(facts.view())
    });
    (redirect, demo).into_any()
}

/// The fields that every provider has.
pub fn fields(provider: Option<&Provider>) -> AnyView {
    let text = |field: fn(&Provider) -> String| provider.map(field).unwrap_or_default();
    let secret_hint = match provider {
        Some(_) => "Left empty, it stays as it is, unless the issuer changes.",
        None => "Stored encrypted, and never shown again.",
    };
    let checks = Choice::new(true, "The provider always asks for a second factor")
        .note("Otherwise a sign-in counts as having had one only if its amr claim says mfa.");
    view! {
        <Input
            name="display_name"
            label="Name"
            value=text(|provider| provider.display_name.clone())
            hint="What people know it as."
        />
        <Input
            name="issuer"
            label="Issuer"
            kind="url"
            value=text(|provider| provider.issuer.clone())
            hint="Its discovery document is read before this is saved."
        />
        <div class="pair">
            <Input name="client_id" label="Client id" value=text(|provider| provider.client_id.clone()) />
            <Input
                name="client_secret"
                label="Client secret"
                kind="password"
                autocomplete="new-password"
                optional=provider.is_some()
                hint=secret_hint
            />
        </div>
        <div class="pair">
            <Input
                name="scopes"
                label="More scopes"
                optional=true
                value=text(|provider| list_text(&provider.scopes))
                hint="Besides openid, email and profile."
            />
            <Input
                name="groups_claim"
                label="Groups claim"
                optional=true
                value=text(|provider| provider.groups_claim.clone())
                hint="Without a name, groups."
            />
        </div>
        <Checkboxes
            name="checks_second_factor"
            label="Second factor"
            choices=vec![checks]
            values=vec![text(|provider| provider.checks_second_factor.to_string())]
        />
    }
    .into_any()
}

pub fn disconnect_form(provider: &Provider, cancel: &str) -> AnyView {
    let loss = "Everyone who came through it is signed out, and the tokens that they made then stop working. \
                Those without a password cannot sign in until a provider is connected again.";
    view! { <Confirm name=&provider.display_name loss=loss submit="Disconnect provider" cancel=cancel /> }
        .into_any()
}

pub async fn disconnect(visit: &Visit, scope: Scope<'_>) -> Result<()> {
    let iam = &visit.services.iam;
    visit.form.confirm(&iam.provider(&visit.ctx, scope).await?.display_name)?;
    iam.delete_provider(&visit.writer()?, scope).await
}
