//! Images: what an instance can run.

use berth_kernel::{Ctx, Error, Event, OnConstraint, Paging, Result, Tx};
use berth_types::{CommandWord, DisplayName, ImageId, ImageReference, Name, Ref};
use berth_wire::{
    Page, PageQuery,
    catalog::{CreateImage, GpuVendor, Image, UpdateImage},
};
use serde_json::json;

use crate::{Catalog, image_versions};

const MAX_COMMAND_WORDS: usize = 64;

macro_rules! select_images {
    ($rest:literal $(, $arg:expr)*) => {
        sqlx::query_as!(
            Image,
            r#"select id, name, display_name, i.reference, command, root, gpu_vendor as "gpu_vendor: _", retired, version,
                      number as current_version, withdrawal_reason
               from images i join image_versions v on image_id = id and v.reference = i.reference "# + $rest $(, $arg)*
        )
    };
}

pub async fn find(tx: &mut Tx, image: &Ref<ImageId>) -> Result<Image> {
    select_images!("where id = $1 or name = $2", image.uuid(), image.name())
        .fetch_optional(tx.conn())
        .await?
        .ok_or(Error::NotFound("image"))
}

/// The image that a request names in `field`, if it can still be chosen for this maker's GPUs.
pub async fn choose(tx: &mut Tx, field: &str, image: &Ref<ImageId>, vendor: GpuVendor) -> Result<Image> {
    let image = find(tx, image).await.map_err(|error| error.in_field(field))?;
    match image.gpu_vendor {
        _ if image.retired => {
            Err(Error::invalid(field, format!("The image {} is retired. Choose another.", image.name)))
        }
        _ if let Some(reason) = &image.withdrawal_reason => Err(Error::invalid(
            field,
            format!(
                "The operator has withdrawn the image {}. Choose another. The reason: {reason}",
                image.name
            ),
        )),
        Some(needed) if needed != vendor => Err(Error::invalid(
            field,
            format!("The image {} needs {needed} GPUs, and these are {vendor}. Choose another.", image.name),
        )),
        _ => Ok(image),
    }
}

/// A command, within its limit.
pub fn words(command: &[CommandWord]) -> Result<Vec<String>> {
    if command.len() > MAX_COMMAND_WORDS {
        return Err(Error::invalid("command", format!("Use at most {MAX_COMMAND_WORDS} words.")));
    }
    Ok(command.iter().map(ToString::to_string).collect())
}

impl Catalog {
    /// The images that tenants can choose.
    pub async fn images(&self, ctx: &Ctx, page: &PageQuery) -> Result<Page<Image>> {
        list(self.read_as_anyone(ctx).await?, false, page).await
    }

    /// With the retired ones, for operators.
    pub async fn all_images(&self, ctx: &Ctx, page: &PageQuery) -> Result<Page<Image>> {
        list(self.read(ctx).await?, true, page).await
    }

    pub async fn image(&self, ctx: &Ctx, image: &Ref<ImageId>) -> Result<Image> {
        find(&mut self.read(ctx).await?, image).await
    }

    pub async fn create_image(&self, ctx: &Ctx, request: CreateImage) -> Result<Image> {
        let mut tx = self.write(ctx).await?;
        let id = ImageId::generate();
        sqlx::query!(
            "insert into images (id, name, display_name, reference, command, gpu_vendor, root)
             values ($1, $2, $3, $4, $5, $6, $7)",
            id.uuid(),
            request.name.as_str(),
            request.name.or_titled(&request.display_name),
            request.reference.as_str(),
            &words(&request.command)?,
            request.gpu_vendor.map(GpuVendor::as_str),
            request.root,
        )
        .execute(tx.conn())
        .await
        .on_name_taken("images_name", "image", &request.name)?;
        image_versions::note_current(&mut tx, &id.into()).await?;
        let image = find(&mut tx, &id.into()).await?;
        tx.commit(Event::new("image.create", id, &image.name).detail(json!(request)), image).await
    }

    pub async fn update_image(&self, ctx: &Ctx, image: &Ref<ImageId>, request: UpdateImage) -> Result<Image> {
        let mut tx = self.write(ctx).await?;
        let command = request.command.as_deref().map(words).transpose()?;
        let before = find(&mut tx, image).await?.reference;
        sqlx::query!(
            "update images
             set display_name = coalesce($3, display_name), reference = coalesce($4, reference),
                 command = coalesce($5, command), retired = coalesce($6, retired), root = coalesce($7, root),
                 version = version + 1
             where id = $1 or name = $2",
            image.uuid(),
            image.name(),
            request.display_name.as_ref().map(DisplayName::as_str),
            request.reference.as_ref().map(ImageReference::as_str),
            command.as_deref(),
            request.retired,
            request.root,
        )
        .execute(tx.conn())
        .await?;
        image_versions::note_current(&mut tx, image).await?;
        let image = find(&mut tx, image).await?;
        tx.check_version(image.version - 1)?;
        if let Some(reason) = image.withdrawal_reason.as_ref().filter(|_| before != image.reference) {
            let detail = format!("That is version {}, which was withdrawn: {reason}", image.current_version);
            return Err(Error::invalid("reference", detail));
        }
        if request.retired == Some(true) {
            check_no_default(&mut tx, image.id).await?;
        }
        tx.commit(Event::new("image.update", image.id, &image.name).detail(json!(request)), image).await
    }
}

async fn list(mut tx: Tx, with_retired: bool, page: &PageQuery) -> Result<Page<Image>> {
    let paging = Paging::<Name>::new(page)?;
    let (after, limit) = (paging.after_name(), paging.fetch());
    let images = select_images!(
        "where name > $1 and ($2 or not retired and withdrawn_at is null) order by name limit $3",
        after,
        with_retired,
        limit
    )
    .fetch_all(tx.conn())
    .await?;
    Ok(paging.page(images, |image| image.name.clone()))
}

async fn check_no_default(tx: &mut Tx, image: ImageId) -> Result<()> {
    let query = sqlx::query_scalar!(
        "select min(name) from offerings where default_image_id = $1 and not retired",
        image.uuid()
    );
    match query.fetch_one(tx.conn()).await? {
        Some(offering) => Err(Error::conflict(
            "in_use",
            format!("It is the default image of {offering}. Change that first."),
        )),
        None => Ok(()),
    }
}
