//! Where a fabric's UFM is, and how to sign in to it.

use berth_kernel::{
    Ctx, Error, OnConstraint, Result,
    egress::{appliance::check_login, trust::checked_pin},
};
use berth_types::{FabricId, Ref};
use berth_wire::fabric::{SetUfm, SubnetManagerKind, Ufm};
use serde_json::json;

use crate::{Fabrics, UfmAccess, rounds, service::RECONCILER};

impl Fabrics {
    /// Berth calls it at once, and the fabric then shows whether that worked.
    pub async fn set_ufm(&self, ctx: &Ctx, fabric: &Ref<FabricId>, request: SetUfm) -> Result<Ufm> {
        let (mut tx, fabric) = self.manage(ctx, fabric).await?;
        fabric.require(SubnetManagerKind::Ufm)?;
        let certificate_sha256 = checked_pin(request.certificate_sha256.as_deref())?;
        check_login(&request.url, &request.password)?;
        let url = request.url.as_str().trim_end_matches('/');
        if url.strip_prefix("https://").is_none_or(|host| host.contains(['/', '?', '#'])) {
            return Err(Error::invalid("url", "Give only its origin, such as https://ufm.example.com."));
        }
        let ufm = Ufm { url: url.to_owned(), username: request.username.to_string(), certificate_sha256 };
        sqlx::query!(
            "insert into fabric_ufms (fabric_id, url, username, password, certificate_sha256)
             values ($1, $2, $3, $4::bytea, $5)
             on conflict (fabric_id) do update set url = $2, username = $3, password = $4::bytea, certificate_sha256 = $5",
            fabric.id.uuid(),
            ufm.url,
            ufm.username,
            self.store.keyring().seal(fabric.id.uuid(), &request.password)?,
            ufm.certificate_sha256,
        )
        .execute(tx.conn())
        .await
        .on_constraint("fabric_ufms_url", || Error::taken("url", "Another fabric has this UFM."))?;
        rounds::want_check(&mut tx, fabric.id).await?;
        tx.commit(fabric.event("fabric.ufm_set").detail(json!(ufm)), ufm).await
    }
}

pub(crate) async fn access(fabrics: &Fabrics, fabric: FabricId) -> Result<Option<UfmAccess>> {
    let query = sqlx::query!(
        "select url, username, password, certificate_sha256 from fabric_ufms where fabric_id = $1",
        fabric.uuid()
    );
    let Some(row) = query.fetch_optional(fabrics.store.read_as_system(RECONCILER).await?.conn()).await?
    else {
        return Ok(None);
    };
    let password = fabrics.store.keyring().open(fabric.uuid(), &row.password)?;
    Ok(Some(UfmAccess {
        url: row.url,
        username: row.username,
        password,
        certificate_sha256: row.certificate_sha256,
    }))
}
