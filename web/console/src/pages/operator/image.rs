//! Editing and retiring an image.

use berth_wire::catalog::UpdateImage;

use super::retirement;
use crate::pages::{prelude::*, trust::image_versions};

pub async fn show(operator: Operator) -> Reply {
    let image = operator.services.catalog.image(&operator.ctx, &operator.param("image")?).await?;
    let versions =
        operator.services.catalog.image_versions(&operator.ctx, &image.id.into(), &operator.paging()).await?;
    let command = command_text(&image.command);
    let unless = operator.lacks(Permission::CatalogManage);
    let page = || {
        let versions = image_versions::card(&versions, unless.clone());
        Page::new(&image.name)
            .under("Images", "/admin/images")
            .narrow()
            .lede("Existing instances keep what they were ordered with.")
            .badges(retirement::badge(image.retired))
            .actions(retirement::button(&paths::admin("images", &image.name), image.retired, unless.clone()))
            .body(view! {
                <PostForm submit="Save" version=image.version cancel="/admin/images" unless=unless>
                    <Input name="display_name" label="Display name" value=image.display_name />
                    <ContainerFields reference=image.reference command=command root=image.root />
                </PostForm>
                {versions}
            })
    };
    operator.render(page).await
}

#[component]
pub(super) fn ContainerFields(
    #[prop(optional)] reference: String,
    #[prop(optional)] command: String,
    #[prop(optional)] root: bool,
) -> impl IntoView {
    view! {
        <Input
            name="reference"
            label="Reference"
            value=reference
            hint="As Kubernetes pulls it, such as registry.example.com/ml/pytorch:2.9."
        />
        <Input
            name="command"
            label="Command"
            value=command
            optional=true
            hint="Replaces the image's entry point. Quote as in a shell."
        />
        <Tick name="root" label="Expects root" value=root note="Its instances run as root unless their order says otherwise, and only where that is safe." />
    }
}

pub async fn submit(mut operator: Operator) -> Reply {
    operator.require(Permission::CatalogManage)?;
    let image = async {
        let mut request =
            read!(operator.form, UpdateImage { display_name, reference, command, root, retired })?;
        // In this form, an empty command or box clears it.
        request.command.get_or_insert_default();
        request.root.get_or_insert_default();
        operator.services.catalog.update_image(&operator.writer()?, &operator.param("image")?, request).await
    }
    .await;
    let Some(image) = operator.accept(image)? else { return show(operator).await };
    operator.done("/admin/images", format!("Saved the image {}.", image.name)).await
}

pub async fn retire(operator: Operator) -> Reply {
    set_retired(operator, true).await
}

pub async fn restore(operator: Operator) -> Reply {
    set_retired(operator, false).await
}

async fn set_retired(operator: Operator, retired: bool) -> Reply {
    let (image, request) =
        (operator.param("image")?, UpdateImage { retired: Some(retired), ..UpdateImage::default() });
    let updated = operator.services.catalog.update_image(&operator.writer()?, &image, request).await;
    operator.report(updated, &paths::admin("images", image), retirement::message(retired)).await
}
