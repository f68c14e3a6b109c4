//! Sites and racks.

use berth_catalog::regions;
use berth_kernel::{Ctx, Error, Event, OnConstraint, Paging, Permission, Result, Scope, Tx, WriteTx};
use berth_types::{Name, PoolId, RackId, Ref, RegionId, SiteId};
use berth_wire::{
    Page, PageQuery,
    estate::{CreateRack, CreateSite, Rack, Site},
};
use serde_json::json;

use crate::Fleet;

macro_rules! select_sites {
    ($rest:literal $(, $arg:expr)*) => {
        sqlx::query_as!(
            Site,
            r#"select s.id, s.name, s.display_name, r.name as region,
                      (select count(*) from racks where site_id = s.id)::integer as "racks!"
               from sites s join regions r on r.id = region_id "# + $rest $(, $arg)*
        )
    };
}

macro_rules! select_racks {
    ($rest:literal $(, $arg:expr)*) => {
        sqlx::query_as!(
            Rack,
            r#"select k.id, k.name, k.display_name, s.name as site,
                      (select count(*) from nodes where rack_id = k.id)::integer as "nodes!"
               from racks k join sites s on s.id = site_id "# + $rest $(, $arg)*
        )
    };
}

pub async fn find_site(tx: &mut Tx, site: &Ref<SiteId>) -> Result<Site> {
    let found = select_sites!("where s.id = $1 or s.name = $2", site.uuid(), site.name());
    found.fetch_optional(tx.conn()).await?.ok_or(Error::NotFound("site"))
}

pub async fn find_rack(tx: &mut Tx, site: SiteId, rack: &Ref<RackId>) -> Result<Rack> {
    let found = select_racks!(
        "where s.id = $1 and (k.id = $2 or k.name = $3)",
        site.uuid(),
        rack.uuid(),
        rack.name()
    );
    found.fetch_optional(tx.conn()).await?.ok_or(Error::NotFound("rack"))
}

pub(crate) async fn add_site(
    tx: &mut WriteTx,
    region: RegionId,
    name: &str,
    display_name: &str,
) -> Result<SiteId> {
    let id = SiteId::generate();
    sqlx::query!("insert into sites values ($1, $2, $3, $4)", id.uuid(), name, display_name, region.uuid())
        .execute(tx.conn())
        .await
        .on_name_taken("sites_name", "site", name)?;
    tx.record(Event::new("site.create", id, name).detail(json!({ "region": region }))).await.map(|_| id)
}

pub(crate) async fn add_rack(
    tx: &mut WriteTx,
    site: SiteId,
    name: &str,
    display_name: &str,
) -> Result<RackId> {
    let id = RackId::generate();
    sqlx::query!("insert into racks values ($1, $2, $3, $4)", id.uuid(), site.uuid(), name, display_name)
        .execute(tx.conn())
        .await
        .on_name_taken("racks_name", "rack in this site", name)?;
    tx.record(Event::new("rack.create", id, name).detail(json!({ "site": site }))).await.map(|_| id)
}

/// The rack of this name in the pool's region. A new one goes into the site that is named after the region.
pub(crate) async fn rack_near(tx: &mut WriteTx, pool: PoolId, name: &str) -> Result<RackId> {
    let found = sqlx::query!(
        r#"select r.id as "region: RegionId", r.name, r.display_name,
                  (select id from sites where name = r.name and region_id = r.id) as "site: SiteId",
                  (select k.id from racks k join sites s on s.id = site_id
                   where s.region_id = r.id and k.name = $2 order by k.id limit 1) as "rack: RackId"
           from pools p join regions r on r.id = region_id where p.id = $1"#,
        pool.uuid(),
        name
    );
    let found = found.fetch_one(tx.conn()).await?;
    let site = match (found.rack, found.site) {
        (Some(rack), _) => return Ok(rack),
        (None, Some(site)) => site,
        (None, None) => match add_site(tx, found.region, &found.name, &found.display_name).await {
            Err(Error::Taken(_)) => {
                let detail = format!(
                    "The site {} is in another region than the pool. Create the rack {name} in a site of the \
                     pool's region, then enrol again.",
                    found.name
                );
                return Err(Error::invalid("rack", detail));
            }
            added => added?,
        },
    };
    add_rack(tx, site, name, name).await
}

impl Fleet {
    pub async fn sites(&self, ctx: &Ctx, page: &PageQuery) -> Result<Page<Site>> {
        let mut tx = self.store.read(ctx, Permission::FleetRead, Scope::Installation).await?;
        let paging = Paging::<Name>::new(page)?;
        let sites =
            select_sites!("where s.name > $1 order by s.name limit $2", paging.after_name(), paging.fetch());
        Ok(paging.page(sites.fetch_all(tx.conn()).await?, |site| site.name.clone()))
    }

    pub async fn site(&self, ctx: &Ctx, site: &Ref<SiteId>) -> Result<Site> {
        find_site(&mut self.store.read(ctx, Permission::FleetRead, Scope::Installation).await?, site).await
    }

    pub async fn create_site(&self, ctx: &Ctx, request: CreateSite) -> Result<Site> {
        let mut tx = self.store.write(ctx, Permission::FleetManage, Scope::Installation).await?;
        let region =
            regions::find(&mut tx, &request.region).await.map_err(|error| error.in_field("region"))?;
        let id = add_site(
            &mut tx,
            region.id,
            request.name.as_str(),
            request.name.or_titled(&request.display_name),
        )
        .await?;
        let site = find_site(&mut tx, &id.into()).await?;
        tx.commit_recorded(site).await
    }

    pub async fn delete_site(&self, ctx: &Ctx, site: &Ref<SiteId>) -> Result<()> {
        let mut tx = self.store.write(ctx, Permission::FleetManage, Scope::Installation).await?;
        let site = find_site(&mut tx, site).await?;
        sqlx::query!("delete from sites where id = $1", site.id.uuid())
            .execute(tx.conn())
            .await
            .on_in_use("This site has racks. Delete those first.")?;
        tx.commit(Event::new("site.delete", site.id, site.name), ()).await
    }

    pub async fn racks(&self, ctx: &Ctx, site: &Ref<SiteId>, page: &PageQuery) -> Result<Page<Rack>> {
        let mut tx = self.store.read(ctx, Permission::FleetRead, Scope::Installation).await?;
        let (site, paging) = (find_site(&mut tx, site).await?, Paging::<Name>::new(page)?);
        let racks = select_racks!(
            "where s.id = $1 and k.name > $2 order by k.name limit $3",
            site.id.uuid(),
            paging.after_name(),
            paging.fetch()
        );
        Ok(paging.page(racks.fetch_all(tx.conn()).await?, |rack| rack.name.clone()))
    }

    pub async fn create_rack(&self, ctx: &Ctx, site: &Ref<SiteId>, request: CreateRack) -> Result<Rack> {
        let mut tx = self.store.write(ctx, Permission::FleetManage, Scope::Installation).await?;
        let site = find_site(&mut tx, site).await?;
        let id =
            add_rack(&mut tx, site.id, request.name.as_str(), request.name.or_titled(&request.display_name))
                .await?;
        let rack = find_rack(&mut tx, site.id, &id.into()).await?;
        tx.commit_recorded(rack).await
    }

    pub async fn delete_rack(&self, ctx: &Ctx, site: &Ref<SiteId>, rack: &Ref<RackId>) -> Result<()> {
        let mut tx = self.store.write(ctx, Permission::FleetManage, Scope::Installation).await?;
        let site = find_site(&mut tx, site).await?;
        let rack = find_rack(&mut tx, site.id, rack).await?;
        sqlx::query!("delete from racks where id = $1", rack.id.uuid())
            .execute(tx.conn())
            .await
            .on_in_use("This rack has nodes. Move them with an import, or retire them.")?;
        tx.commit(Event::new("rack.delete", rack.id, rack.name), ()).await
    }
}
