//! The references that a catalog image has had, and withdrawing one that must not be started again.

use berth_kernel::{Ctx, Error, Event, Paging, Result, Tx, WriteTx, outbox};
use berth_types::{ImageId, Ref};
use berth_wire::{
    Page, PageQuery,
    catalog::{ImageVersion, WithdrawImageVersion},
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Catalog, images};

/// Those who have this version are to be told.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct VersionWithdrawn {
    pub image: ImageId,
    pub number: i32,
}

impl outbox::Message for VersionWithdrawn {
    const TOPIC: &'static str = "image version withdrawn";
}

macro_rules! select_versions {
    ($rest:literal $(, $arg:expr)*) => {
        sqlx::query_as!(
            ImageVersion,
            r#"select name as image, number, v.reference, v.reference = i.reference as "current!", created_at, withdrawn_at,
                      withdrawal_reason
               from image_versions v join images i on id = image_id where id = $1 "# + $rest $(, $arg)*
        )
    };
}

pub async fn find(tx: &mut Tx, image: ImageId, number: i32) -> Result<ImageVersion> {
    let found = select_versions!("and number = $2", image.uuid(), number);
    found.fetch_optional(tx.conn()).await?.ok_or(Error::NotFound("version"))
}

/// Makes the image's reference a version, unless it is one. The transaction has written the image's row, and so locks it.
pub(crate) async fn note_current(tx: &mut WriteTx, image: &Ref<ImageId>) -> Result<()> {
    sqlx::query!(
        "insert into image_versions (image_id, number, reference, created_at)
         select id, (select count(*) + 1 from image_versions where image_id = id), reference, $3
         from images where id = $1 or name = $2
         on conflict (image_id, reference) do nothing",
        image.uuid(),
        image.name(),
        tx.now(),
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// Without a reason, it takes the withdrawal back.
async fn set_withdrawal(
    mut tx: WriteTx,
    image: &Ref<ImageId>,
    number: i32,
    reason: Option<&str>,
) -> Result<ImageVersion> {
    let image = images::find(&mut tx, image).await?;
    let changed = sqlx::query!(
        "update image_versions set withdrawal_reason = $3, withdrawn_at = $4
         where image_id = $1 and number = $2 and (withdrawn_at is null) = ($3::text is not null)",
        image.id.uuid(),
        number,
        reason,
        reason.map(|_| tx.now()),
    );
    let changed = changed.execute(tx.conn()).await?.rows_affected() > 0;
    let version = find(&mut tx, image.id, number).await?;
    if !changed {
        let state = if reason.is_some() { "withdrawn already" } else { "not withdrawn" };
        return Err(Error::conflict(
            "invalid_state",
            format!("Version {number} of {} is {state}.", image.name),
        ));
    }
    if reason.is_some() {
        outbox::publish(&mut tx, &VersionWithdrawn { image: image.id, number }).await?;
    }
    let action = if reason.is_some() { "image.withdraw" } else { "image.reinstate" };
    let detail = json!({ "number": number, "reference": version.reference, "reason": reason });
    tx.commit(Event::new(action, image.id, image.name).detail(detail), version).await
}

impl Catalog {
    /// Newest first.
    pub async fn image_versions(
        &self,
        ctx: &Ctx,
        image: &Ref<ImageId>,
        page: &PageQuery,
    ) -> Result<Page<ImageVersion>> {
        let mut tx = self.read(ctx).await?;
        let (image, paging) = (images::find(&mut tx, image).await?.id, Paging::<i32>::new(page)?);
        let versions = select_versions!(
            "and number < $2 order by number desc limit $3",
            image.uuid(),
            paging.after.unwrap_or(i32::MAX),
            paging.fetch()
        );
        Ok(paging.page(versions.fetch_all(tx.conn()).await?, |version| version.number))
    }

    /// What runs is left running. It can be the current version, even of an offering's default image.
    pub async fn withdraw_image_version(
        &self,
        ctx: &Ctx,
        image: &Ref<ImageId>,
        number: i32,
        request: WithdrawImageVersion,
    ) -> Result<ImageVersion> {
        set_withdrawal(self.write(ctx).await?, image, number, Some(request.reason.as_str())).await
    }

    pub async fn reinstate_image_version(
        &self,
        ctx: &Ctx,
        image: &Ref<ImageId>,
        number: i32,
    ) -> Result<ImageVersion> {
        set_withdrawal(self.write(ctx).await?, image, number, None).await
    }
}
