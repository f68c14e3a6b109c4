//! An org's policy: what its members may order, for how long, and what needs approval first.

use std::collections::BTreeSet;

use berth_catalog::{offerings, pools, regions};
use berth_iam::orgs;
use berth_kernel::{Ctx, Error, Event, Permission, Result, Scope, Tx, check_range};
use berth_types::{Amount, Currency, ImageReference, OrgId, Ref, RegionId, Repository};
use berth_wire::{
    catalog::{Isolation, Offering},
    policy::{Policy, Restriction, SetPolicy},
};
use serde_json::json;

use crate::{Compute, network};

const MAX_ENTRIES: usize = 500;
const MAX_LIFETIME_HOURS: i32 = 87_840;

/// With the org's currency, which every order needs too. An org without a policy allows anything.
pub(crate) async fn load(tx: &mut Tx) -> Result<(Policy, Currency)> {
    let row = sqlx::query!(
        r#"select currency as "currency: Currency", regions as "regions?", offerings as "offerings?", isolations as "isolations?",
                  max_lifetime_hours, approval_above as "approval_above: Amount", p.version as "version?",
                  registries as "registries?", require_digest is true as "require_digest!",
                  dedicated_only is true as "dedicated_only!", may_send_mail is true as "may_send_mail!",
                  exists (select from signing_keys where holder = $1) as "require_signature!",
                  array(
                      select distinct (select name from pools where id = pool_id) from signing_keys where pool_id is not null
                  ) as "signed_pools!"
           from orgs left join policies p on p.org_id = id left join restrictions r on r.org_id = id where id = $1"#,
        tx.org()?.uuid()
    );
    let row = row.fetch_one(tx.conn()).await?;
    let isolations = row.isolations.iter().flatten().map(|word| word.parse().map_err(Error::internal));
    let registries = row.registries.iter().flatten().map(|text| text.parse().map_err(Error::internal));
    let policy = Policy {
        regions: row.regions.unwrap_or_default(),
        offerings: row.offerings.unwrap_or_default(),
        isolations: isolations.collect::<Result<_>>()?,
        max_lifetime_hours: row.max_lifetime_hours,
        approval_above: row.approval_above,
        registries: registries.collect::<Result<_>>()?,
        require_digest: row.require_digest,
        require_signature: row.require_signature,
        signed_pools: row.signed_pools,
        dedicated_only: row.dedicated_only,
        may_send_mail: row.may_send_mail,
        version: row.version.unwrap_or(0),
    };
    Ok((policy, row.currency))
}

pub(crate) fn denial(rule: impl std::fmt::Display) -> Error {
    Error::conflict(
        "policy_denied",
        format!("The org's policy {rule}. Choose otherwise, or ask an admin of the org."),
    )
}

/// Refuses an offering that the policy does not allow anywhere.
pub fn check_offering(policy: &Policy, offering: &Offering) -> Result<()> {
    if policy.dedicated_only && matches!(offering.isolation, Isolation::WholeGpu | Isolation::Mig) {
        let detail = "The operator allows this org only dedicated nodes. Choose one, or ask the operator.";
        return Err(Error::conflict("policy_denied", detail));
    }
    if !policy.offerings.is_empty() && !policy.offerings.contains(&offering.name) {
        return Err(denial(format!("allows only the offerings {}", policy.offerings.join(", "))));
    }
    if !policy.isolations.is_empty() && !policy.isolations.contains(&offering.isolation) {
        return Err(denial(format!("does not allow the isolation {}", offering.isolation)));
    }
    Ok(())
}

fn outside_regions(policy: &Policy) -> Error {
    denial(format!("allows only the regions {}", policy.regions.join(", ")))
}

pub(crate) fn check_region(policy: &Policy, region: &String) -> Result<()> {
    if policy.regions.is_empty() || policy.regions.contains(region) {
        Ok(())
    } else {
        Err(outside_regions(policy))
    }
}

/// If the policy names regions, leaves the offering only its pools in those, and in the `wanted` one. Some must be left.
pub(crate) async fn narrow_pools(
    tx: &mut Tx,
    policy: &Policy,
    offering: &mut Offering,
    wanted: Option<RegionId>,
) -> Result<()> {
    if policy.regions.is_empty() {
        return Ok(());
    }
    let wanted = match wanted {
        Some(region) => Some(regions::find(tx, &region.into()).await?.name),
        None => None,
    };
    let mut allowed = pools::named(tx, &offering.pools).await?;
    allowed.retain(|pool| {
        policy.regions.contains(&pool.region) && wanted.as_ref().is_none_or(|name| *name == pool.region)
    });
    if allowed.is_empty() {
        return Err(outside_regions(policy));
    }
    offering.pools = allowed.into_iter().map(|pool| pool.name).collect();
    Ok(())
}

pub(crate) fn check_image(policy: &Policy, image: &ImageReference) -> Result<()> {
    if !policy.registries.is_empty() && !policy.registries.iter().any(|allowed| allowed.holds(image)) {
        let allowed: Vec<_> = policy.registries.iter().map(Repository::as_str).collect();
        return Err(denial(format!(
            "allows only images from {}, and this one is in {}",
            allowed.join(", "),
            image.repository()
        )));
    }
    if policy.require_digest && !image.is_pinned() {
        return Err(denial(format!("allows only images with an @sha256: digest, which {image} lacks")));
    }
    Ok(())
}

/// The names, sorted and each once.
fn names(field: &str, given: &[impl ToString]) -> Result<Vec<String>> {
    if given.len() > MAX_ENTRIES {
        return Err(Error::invalid(field, format!("Use at most {MAX_ENTRIES} entries.")));
    }
    Ok(given.iter().map(ToString::to_string).collect::<BTreeSet<_>>().into_iter().collect())
}

impl Compute {
    pub async fn policy(&self, ctx: &Ctx, org: &Ref<OrgId>) -> Result<Policy> {
        orgs::check_inside(ctx, org)?;
        Ok(load(&mut self.store.read(ctx, Permission::OrgRead, Scope::Org(org)).await?).await?.0)
    }

    pub async fn restriction(&self, ctx: &Ctx, org: &Ref<OrgId>) -> Result<Restriction> {
        let (policy, _) =
            load(&mut self.store.read(ctx, Permission::OrgRead, Scope::Org(org)).await?).await?;
        Ok(Restriction { dedicated_only: policy.dedicated_only, may_send_mail: policy.may_send_mail })
    }

    pub async fn restrict(&self, ctx: &Ctx, org: &Ref<OrgId>, request: Restriction) -> Result<Restriction> {
        let mut tx = self.store.write(ctx, Permission::QuotaManage, Scope::Org(org)).await?;
        let org = orgs::lock_open(&mut tx).await?;
        sqlx::query!(
            "insert into restrictions (org_id, dedicated_only, may_send_mail) values ($1, $2, $3)
             on conflict (org_id) do update set dedicated_only = $2, may_send_mail = $3",
            org.id.uuid(),
            request.dedicated_only,
            request.may_send_mail,
        )
        .execute(tx.conn())
        .await?;
        network::changed(&mut tx).await?;
        tx.commit(Event::new("org.restrict", org.id, org.name).detail(json!(request)), request).await
    }

    pub async fn set_policy(&self, ctx: &Ctx, org: &Ref<OrgId>, request: SetPolicy) -> Result<Policy> {
        let mut tx = self.store.write(ctx, Permission::PolicyManage, Scope::Org(org)).await?;
        ctx.check_sensitive()?;
        let (org, (before, _)) = (orgs::lock_open(&mut tx).await?, load(&mut tx).await?);
        tx.check_version(before.version)?;
        let (allowed_regions, allowed_offerings) =
            (names("regions", &request.regions)?, names("offerings", &request.offerings)?);
        // A mistyped name would allow nothing, and nobody would see why.
        for (place, name) in request.regions.iter().enumerate() {
            let found = regions::find(&mut tx, &Ref::Name(name.clone())).await;
            found.map_err(|error| error.in_field(&format!("regions[{place}]")))?;
        }
        for (place, name) in request.offerings.iter().enumerate() {
            let found = offerings::find(&mut tx, &Ref::Name(name.clone())).await;
            found.map_err(|error| error.in_field(&format!("offerings[{place}]")))?;
        }
        check_range("max_lifetime_hours", request.max_lifetime_hours.unwrap_or(1), 1..=MAX_LIFETIME_HOURS)?;
        check_range(
            "approval_above",
            request.approval_above.unwrap_or_default().decimal(),
            0.into()..=1_000_000_000.into(),
        )?;
        let isolations: BTreeSet<_> = request.isolations.iter().map(ToString::to_string).collect();
        sqlx::query!(
            "insert into policies (org_id, regions, offerings, isolations, max_lifetime_hours, approval_above, registries,
                                   require_digest)
             values ($1, $2, $3, $4, $5, $6, $7, $8)
             on conflict (org_id) do update
             set regions = $2, offerings = $3, isolations = $4, max_lifetime_hours = $5, approval_above = $6,
                 registries = $7, require_digest = $8, version = policies.version + 1",
            org.id.uuid(),
            &allowed_regions,
            &allowed_offerings,
            &Vec::from_iter(isolations),
            request.max_lifetime_hours,
            request.approval_above.map(Amount::decimal),
            &names("registries", &request.registries)?,
            request.require_digest,
        )
        .execute(tx.conn())
        .await?;
        let (policy, _) = load(&mut tx).await?;
        tx.commit(Event::new("policy.set", org.id, org.name).changes(&before, &policy), policy).await
    }
}
