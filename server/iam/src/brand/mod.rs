//! The operator's name, logo, colour and links. Every page and mail needs them, so each replica keeps a copy.

mod letterhead;
mod logo;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use berth_kernel::{Ctx, Error, Event, Permission, Result, Scope, Tx, WriteTx};
use berth_types::{Colour, Email};
use berth_wire::brand::{Brand, SetBrand};
pub use logo::{Logo, MAX_LOGO_BYTES};
use parking_lot::Mutex;
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;

use crate::Iam;

/// How long another replica can take to show a change.
const KEPT_FOR: Duration = Duration::from_secs(2);
/// The name of an installation whose operator has given none.
const UNNAMED: &str = "Berth";

/// A picture can take over 100 MB while it is decoded.
static DECODING: Semaphore = Semaphore::const_new(1);

/// The brand with its logo.
#[derive(Clone, Debug)]
pub struct Branding {
    pub brand: Brand,
    pub logo: Option<Logo>,
}

impl Branding {
    /// Whether the operator has put their own name in the place of Berth's.
    pub fn is_named(&self) -> bool {
        self.brand.name != UNNAMED
    }

    /// Whether there is anything of the operator's own to show.
    pub fn is_own(&self) -> bool {
        let Brand { colour, support_email, privacy_url, legal_notice_url, .. } = &self.brand;
        self.is_named()
            || self.logo.is_some()
            || colour.is_some()
            || support_email.is_some()
            || privacy_url.is_some()
            || legal_notice_url.is_some()
    }
}

impl Default for Branding {
    fn default() -> Self {
        let brand = Brand {
            name: UNNAMED.to_owned(),
            colour: None,
            logo_url: None,
            support_email: None,
            terms_url: None,
            privacy_url: None,
            legal_notice_url: None,
            version: 0,
        };
        Self { brand, logo: None }
    }
}

/// The copy, and when a read of it last began.
#[derive(Default)]
pub(crate) struct Kept(Mutex<(Arc<Branding>, Option<Instant>)>);

impl Iam {
    /// It never fails, as error pages need it too: while the database is away, it is the last that was read.
    pub async fn branding(&self) -> Arc<Branding> {
        {
            let (kept, read_at) = &mut *self.shared.branding.0.lock();
            // Once there is a copy, only one caller waits for the next.
            if kept.brand.version > 0 && read_at.is_some_and(|time| time.elapsed() < KEPT_FOR) {
                return kept.clone();
            }
            *read_at = Some(Instant::now());
        }
        self.fresh_branding().await.unwrap_or_else(|error| {
            tracing::warn!(%error, "could not read the brand");
            self.last_branding()
        })
    }

    /// For what is kept or sent, such as an invoice.
    pub async fn fresh_branding(&self) -> Result<Arc<Branding>> {
        let read = Arc::new(self.read_branding(&mut self.store.read_as_system("brand").await?).await?);
        let kept = &mut self.shared.branding.0.lock().0;
        if read.brand.version >= kept.brand.version {
            *kept = read.clone();
        }
        Ok(read)
    }

    /// Without asking the database.
    pub fn last_branding(&self) -> Arc<Branding> {
        self.shared.branding.0.lock().0.clone()
    }

    /// Anyone may read it.
    pub async fn brand(&self) -> Result<Brand> {
        Ok(self.fresh_branding().await?.brand.clone())
    }

    pub async fn set_brand(&self, ctx: &Ctx, request: SetBrand) -> Result<Brand> {
        let mut tx = self.store.write(ctx, Permission::InstallationManage, Scope::Installation).await?;
        sqlx::query!(
            "update brand set name = $1, colour = $2, support_email = $3, privacy_url = $4, legal_notice_url = $5,
                 version = version + 1",
            request.name.as_str(),
            request.colour.map(|colour| colour.to_string()),
            request.support_email.as_ref().map(Email::as_str),
            request.privacy_url.as_ref().map(|url| url.as_str()),
            request.legal_notice_url.as_ref().map(|url| url.as_str()),
        )
        .execute(tx.conn())
        .await?;
        self.commit_brand(tx, "brand.update", json!(request)).await
    }

    /// `file` is a PNG, JPEG, WebP or GIF. Without one, the logo is removed.
    pub async fn set_logo(&self, ctx: &Ctx, file: Option<&[u8]>) -> Result<Brand> {
        // Decoding is dear, so it comes after the check of who asks, and outside any transaction.
        ctx.require(Permission::InstallationManage, Scope::Installation)?;
        let turn = DECODING.acquire().await.map_err(Error::internal)?;
        let file = file.map(<[u8]>::to_vec);
        let png =
            tokio::task::spawn_blocking(move || (file.as_deref().map(logo::to_png).transpose(), turn).0);
        let png = png.await.map_err(Error::internal)??;

        let mut tx = self.store.write(ctx, Permission::InstallationManage, Scope::Installation).await?;
        sqlx::query!("update brand set logo = $1, version = version + 1", png).execute(tx.conn()).await?;
        let action = if png.is_some() { "brand.set_logo" } else { "brand.remove_logo" };
        self.commit_brand(tx, action, json!({ "sha256": png.map(|png| hex::encode(Sha256::digest(png))) }))
            .await
    }

    async fn commit_brand(
        &self,
        mut tx: WriteTx,
        action: &'static str,
        detail: serde_json::Value,
    ) -> Result<Brand> {
        let Branding { brand, .. } = self.read_branding(&mut tx).await?;
        tx.check_version(brand.version - 1)?;
        let event = Event::new(action, self.store.installation(), "installation").detail(detail);
        let brand = tx.commit(event, brand).await?;
        self.forget_branding();
        Ok(brand)
    }

    /// Has this replica's next page read it again.
    pub(crate) fn forget_branding(&self) {
        self.shared.branding.0.lock().1 = None;
    }

    async fn read_branding(&self, tx: &mut Tx) -> Result<Branding> {
        let kept = self.last_branding();
        let row = sqlx::query!(
            r#"select name, colour as "colour: Colour", support_email as "support_email: Email", privacy_url,
                      legal_notice_url, version, case when version <> $1 then logo end as new_logo,
                      (select url from terms order by id desc limit 1) as terms_url
               from brand"#,
            kept.brand.version,
        );
        let row = row.fetch_one(tx.conn()).await?;
        let logo = match row.new_logo {
            Some(png) => Some(Logo::of(png)?),
            None => kept.logo.clone().filter(|_| row.version == kept.brand.version),
        };
        let brand = Brand {
            name: row.name,
            colour: row.colour,
            logo_url: logo.as_ref().map(|logo| self.url(&logo.path())),
            support_email: row.support_email,
            terms_url: row.terms_url,
            privacy_url: row.privacy_url,
            legal_notice_url: row.legal_notice_url,
            version: row.version,
        };
        Ok(Branding { brand, logo })
    }
}
