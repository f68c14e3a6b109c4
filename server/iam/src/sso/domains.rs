//! An org's domains. Its provider can bring in only people whose address is in a verified one.

use berth_kernel::{
    Ctx, Error, Event, Exempt, OnConstraint, Permission, Result, Scope, Tx, check_count, token,
};
use berth_types::{DomainId, Email, OrgId, Ref};
use berth_wire::sso::{CreateDomain, OrgDomain};

use crate::Iam;

const MAX_DOMAINS: i64 = 100;

async fn all(tx: &mut Tx) -> Result<Vec<OrgDomain>> {
    let domains = sqlx::query_as!(
        OrgDomain,
        r#"select id, name, '_berth.' || name as "record_name!", challenge as record_value, verified_at
           from domains where org_id = $1 order by name"#,
        tx.org()?.uuid()
    );
    Ok(domains.fetch_all(tx.conn()).await?)
}

async fn find(tx: &mut Tx, domain: &Ref<DomainId>) -> Result<OrgDomain> {
    all(tx)
        .await?
        .into_iter()
        .find(|known| domain.matches(known.id, &known.name))
        .ok_or(Error::NotFound("domain"))
}

impl Iam {
    pub async fn domains(&self, ctx: &Ctx, org: &Ref<OrgId>) -> Result<Vec<OrgDomain>> {
        all(&mut self.store.read(ctx, Permission::SecurityManage, Scope::Org(org)).await?).await
    }

    pub async fn create_domain(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        request: CreateDomain,
    ) -> Result<OrgDomain> {
        let mut tx = self.write_locked(ctx, Permission::SecurityManage, org).await?;
        check_count(all(&mut tx).await?.len().try_into().ok(), MAX_DOMAINS, "domains in an org")?;
        let (id, challenge) = (DomainId::generate(), token::mint("berth-domain="));
        sqlx::query!(
            "insert into domains (id, org_id, name, challenge) values ($1, $2, $3, $4)",
            id.uuid(),
            tx.org()?.uuid(),
            request.name.as_str(),
            challenge.expose(),
        )
        .execute(tx.conn())
        .await
        .on_name_taken("domains_name", "domain", &request.name)?;
        let domain = find(&mut tx, &id.into()).await?;
        tx.commit(Event::new("domain.create", id, request.name), domain).await
    }

    /// Looks for its TXT record. A domain is verified for one org at a time.
    pub async fn verify_domain(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        domain: &Ref<DomainId>,
    ) -> Result<OrgDomain> {
        let wanted =
            find(&mut self.store.read(ctx, Permission::SecurityManage, Scope::Org(org)).await?, domain)
                .await?;
        let OrgDomain { record_name: name, record_value: value, .. } = &wanted;
        ctx.check_sensitive()?;
        self.limit_costly(ctx)?;
        if wanted.verified_at.is_none()
            && !self.shared.outside.dns.has_text(name, value).await.map_err(Error::Unavailable)?
        {
            let detail =
                format!("{name} has no TXT record of {value}. A new record can take some minutes to show.");
            return Err(Error::conflict("unverified", detail));
        }
        let mut tx = self.write_locked(ctx, Permission::SecurityManage, org).await?;
        let taken = || {
            Error::conflict(
                "already_exists",
                "Another org has verified this domain. It must remove it first.",
            )
        };
        let verified = sqlx::query!(
            "update domains set verified_at = $2 where id = $1 and verified_at is null",
            wanted.id.uuid(),
            tx.now()
        );
        let changed =
            verified.execute(tx.conn()).await.on_constraint("domains_verified_once", taken)?.rows_affected()
                == 1;
        let domain = find(&mut tx, &wanted.id.into()).await?;
        if !changed {
            return tx.commit(Exempt::NoChange, domain).await;
        }
        tx.commit(Event::new("domain.verify", domain.id, &domain.name), domain).await
    }

    /// Members who came through it stay.
    pub async fn delete_domain(&self, ctx: &Ctx, org: &Ref<OrgId>, domain: &Ref<DomainId>) -> Result<()> {
        let mut tx = self.write_locked(ctx, Permission::SecurityManage, org).await?;
        let domain = find(&mut tx, domain).await?;
        sqlx::query!("delete from domains where id = $1", domain.id.uuid()).execute(tx.conn()).await?;
        tx.commit(Event::new("domain.delete", domain.id, domain.name), ()).await
    }

    /// The org that has verified the address's domain. It says nothing about the address itself.
    pub async fn org_of_domain(&self, email: &Email) -> Result<Option<OrgId>> {
        org_of_domain(&mut self.store.read_as_system("sign-in").await?, email).await
    }
}

pub(super) async fn org_of_domain(tx: &mut Tx, email: &Email) -> Result<Option<OrgId>> {
    let org = sqlx::query_scalar!(
        "select org_id from domains where name = $1 and verified_at is not null",
        email.domain()
    );
    Ok(org.fetch_optional(tx.conn()).await?.map(Into::into))
}
