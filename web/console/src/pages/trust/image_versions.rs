//! A catalog image's versions, and withdrawing one.

use berth_wire::catalog::{ImageVersion, WithdrawImageVersion};

use crate::pages::prelude::*;

pub fn card(versions: &berth_wire::Page<ImageVersion>, unless: Option<String>) -> AnyView {
    let table = Table::paged("Versions", versions)
        .column("Version", |version| version.number.to_string())
        .column("Reference", |version| two_lines(mono(&version.reference), version.withdrawal_reason.clone()))
        .column("State", |version| match (version.withdrawn_at, version.current) {
            (Some(_), _) => view! { <Badge tone=Tone::Bad text="Withdrawn" /> },
            (None, true) => view! { <Badge tone=Tone::Good text="Current" /> },
            (None, false) => view! { <Badge text="Earlier" /> },
        })
        .actions(|version| {
            let here = format!("{}/versions/{}", paths::admin("images", &version.image), version.number);
            let (withdraw, reinstate, unless) = (format!("{here}/withdraw"), format!("{here}/reinstate"), unless.clone());
            match version.withdrawn_at {
                Some(_) => view! { <ActionButton action=reinstate label="Reinstate" look=Look::Quiet unless=unless /> }.into_any(),
                None => view! { <LinkButton href=withdraw label="Withdraw" look=Look::Quiet unless=unless /> }.into_any(),
            }
        });
    Card::new("Versions").note("Saving another reference makes a new one.").body(table.view())
}

pub async fn show(operator: Operator) -> Reply {
    operator.require(Permission::CatalogManage)?;
    let image = operator.services.catalog.image(&operator.ctx, &operator.param("image")?).await?;
    let (number, back) = (operator.param::<i32>("number")?, paths::admin("images", &image.name));
    let page = || {
        let text =
            "This is the current version, so the image takes no orders until you give it another reference.";
        Page::new(format!("Withdraw version {number}"))
            .under("Images", "/admin/images")
            .under(&image.name, &back)
            .narrow()
            .lede("What runs is left running, and gets the current version at its next start.")
            .body(view! {
                {(number == image.current_version).then(|| view! { <Notice tone=Tone::Warning text=text /> })}
                <PostForm submit="Withdraw" look=Look::Danger cancel=&back>
                    <Input name="reason" label="Reason" hint="The tenants who have the version are told this." />
                </PostForm>
            })
    };
    operator.render(page).await
}

pub async fn submit(mut operator: Operator) -> Reply {
    operator.require(Permission::CatalogManage)?;
    let (image, number) = (operator.param("image")?, operator.param("number")?);
    let version = async {
        let request = read!(operator.form, WithdrawImageVersion { reason })?;
        operator.services.catalog.withdraw_image_version(&operator.writer()?, &image, number, request).await
    }
    .await;
    let Some(version) = operator.accept(version)? else { return show(operator).await };
    operator.done(&paths::admin("images", &version.image), format!("Withdrew version {number}.")).await
}

pub async fn reinstate(operator: Operator) -> Reply {
    let (image, number) = (operator.param("image")?, operator.param("number")?);
    let version =
        operator.services.catalog.reinstate_image_version(&operator.writer()?, &image, number).await;
    operator.report(version, &paths::admin("images", image), format!("Reinstated version {number}.")).await
}
