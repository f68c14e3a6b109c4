//! The operator's name, logo, colour and links.

use berth_iam::MAX_LOGO_BYTES;
use berth_wire::brand::SetBrand;

use crate::pages::prelude::*;

const HERE: &str = "/admin/brand";

fn request(visit: &Visit) -> Result<SetBrand> {
    read!(visit.form, SetBrand { name, colour, support_email, privacy_url, legal_notice_url })
}

pub async fn show(operator: Operator) -> Reply {
    operator.require(Permission::InstallationManage)?;
    let branding = operator.services.iam.fresh_branding().await?;
    let page = || {
        let brand = branding.brand.clone();
        let (colour, support) =
            (brand.colour.map(|colour| colour.to_string()), brand.support_email.map(|to| to.to_string()));
        let summary = operator.same_call("PUT", HERE, request(&operator));
        let form = view! {
            <PostForm submit="Save" version=brand.version summary=summary>
                <Input name="name" label="Name" value=brand.name />
                <Input
                    name="colour"
                    label="Colour"
                    optional=true
                    value=colour.unwrap_or_default()
                    hint="Such as #0b7568. It is made darker or lighter where text in it could not be read."
                />
                <Input name="support_email" label="Support address" kind="email" optional=true value=support.unwrap_or_default() hint="Replies to mail go there too." />
                <Input name="privacy_url" label="Privacy notice" kind="url" optional=true value=brand.privacy_url.unwrap_or_default() />
                <Input name="legal_notice_url" label="Legal notice" kind="url" optional=true value=brand.legal_notice_url.unwrap_or_default() hint="The terms in force are linked beside these two." />
            </PostForm>
        };
        let picture = match &branding.logo {
            Some(logo) => view! {
                <img class="logo" src=logo.path() alt="The present logo" width=logo.width_at(48) height="48" />
                <div><ActionButton action="/admin/brand/logo/delete" label="Remove logo" look=Look::Danger /></div>
            }
            .into_any(),
            None => view! { <p class="faint">"There is none."</p> }.into_any(),
        };
        let upload = view! { <LinkButton href="/admin/brand/logo" label="Upload a logo" icon=LuUpload /> };
        Page::new("Brand")
            .narrow()
            .lede("Tenants buy from you. This is how you appear in their console, their mail and their invoices.")
            .actions(view! { <LinkButton href="/pricing" label="See it as a visitor" /> })
            .body((Card::new("Logo").aside(upload).body(picture), form))
    };
    operator.render(page).await
}

pub async fn submit(mut operator: Operator) -> Reply {
    operator.require(Permission::InstallationManage)?;
    let saved =
        async { operator.services.iam.set_brand(&operator.writer()?, request(&operator)?).await }.await;
    let Some(_) = operator.accept(saved)? else { return show(operator).await };
    operator.done(HERE, "Saved.").await
}

pub async fn logo(operator: Operator) -> Reply {
    operator.require(Permission::InstallationManage)?;
    let hint = format!(
        "A PNG, JPEG, WebP or GIF of up to {} KiB. One that is at least twice as wide as high is shown without the name beside it.",
        MAX_LOGO_BYTES / 1024
    );
    let page = || {
        Page::new("Upload a logo").under("Brand", HERE).narrow().body(view! {
            <PostForm submit="Upload" cancel=HERE uploads=true><Input name="file" label="Picture" kind="file" hint=hint /></PostForm>
        })
    };
    operator.render(page).await
}

pub async fn set_logo(mut operator: Operator) -> Reply {
    operator.require(Permission::InstallationManage)?;
    let saved = async {
        let file = operator.form.file_within(MAX_LOGO_BYTES)?;
        operator.services.iam.set_logo(&operator.ctx, Some(&file)).await
    }
    .await;
    let Some(_) = operator.attempt(saved)? else { return logo(operator).await };
    operator.done(HERE, "Saved the logo.").await
}

pub async fn remove_logo(operator: Operator) -> Reply {
    let removed = operator.services.iam.set_logo(&operator.writer()?, None).await;
    operator.report(removed, HERE, "Removed the logo.").await
}
