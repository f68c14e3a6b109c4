//! Rules that let one of an org's projects connect to another, and bringing them to the clusters.

use berth_iam::{orgs, projects};
use berth_kernel::{
    Ctx, Error, Event, OnConstraint, Paging, Permission, Result, Scope, Tasks, Tx, WriteTx, check_count,
    check_range,
    work::{Next, Queue},
};
use berth_types::{NetworkRuleId, OrgId, ProjectId, Ref};
use berth_wire::{
    Page, PageQuery,
    network::{CreateNetworkRule, NetworkRule},
};
use serde_json::json;

use crate::{
    Compute, ComputeSettings,
    orchestrator::{Network, Peer},
    reconcile::RECONCILER,
};

/// Its subjects are projects.
const NETWORKS: Queue = Queue { name: "networks", concurrency: 4 };
const MAX_RULES: i64 = 500;

macro_rules! select_rules {
    ($rest:literal $(, $arg:expr)*) => {
        sqlx::query_as!(
            NetworkRule,
            r#"select r.id, f.name as "from", t.name as "to", port, r.created_at
               from network_rules r join projects f on f.id = from_project join projects t on t.id = to_project
               where r.org_id = $1 "# + $rest $(, $arg)*
        )
    };
}

pub(crate) fn start(compute: &Compute, tasks: &Tasks) {
    NETWORKS.reconcile(tasks, compute, apply);
}

/// At each start of the server, whose settings may now block other networks.
pub(crate) async fn wake_all(tx: &mut WriteTx) -> Result<()> {
    let projects = sqlx::query_scalar!("select distinct project_id from claims where phase = 'active'");
    let projects = projects.fetch_all(tx.conn()).await?;
    NETWORKS.wake_all(tx, &projects).await
}

/// One statement, so that the version is that of the rules.
pub(crate) async fn of(
    tx: &mut Tx,
    settings: &ComputeSettings,
    org: OrgId,
    project: ProjectId,
) -> Result<Network> {
    let rows = sqlx::query!(
        r#"select network_version, may_send_mail, from_project as "from?: ProjectId", to_project as "to?: ProjectId", port
           from restrictions o left join network_rules r on r.org_id = o.org_id and $2 in (from_project, to_project)
           where o.org_id = $1 order by r.id"#,
        org.uuid(),
        project.uuid()
    );
    let mut network = Network { blocked: settings.blocked_networks.clone(), ..Network::default() };
    for row in rows.fetch_all(tx.conn()).await? {
        (network.version, network.mail) = (row.network_version, row.may_send_mail);
        match row.from.zip(row.to) {
            Some((from, to)) if from == project => {
                network.outgoing.push(Peer { project: to, port: row.port })
            }
            Some((from, _)) => network.incoming.push(Peer { project: from, port: row.port }),
            None => {}
        }
    }
    Ok(network)
}

/// For a transaction that holds the org's lock.
pub(crate) async fn changed(tx: &mut WriteTx) -> Result<()> {
    let projects = sqlx::query_scalar!(
        "with raised as (
             insert into restrictions (org_id) values ($1)
             on conflict (org_id) do update set network_version = restrictions.network_version + 1
         )
         select id from projects where org_id = $1 and deleted_at is null",
        tx.org()?.uuid()
    );
    let projects = projects.fetch_all(tx.conn()).await?;
    NETWORKS.wake_all(tx, &projects).await
}

pub(crate) async fn forget(tx: &mut WriteTx, project: ProjectId) -> Result<()> {
    let rules = sqlx::query!(
        "delete from network_rules where org_id = $1 and $2 in (from_project, to_project)",
        tx.org()?.uuid(),
        project.uuid()
    );
    if rules.execute(tx.conn()).await?.rows_affected() > 0 { changed(tx).await } else { Ok(()) }
}

/// In the clusters where the project has workloads. In the others, its next launch does it.
async fn apply(compute: Compute, project: ProjectId) -> Result<Next> {
    let mut tx = compute.store.read_as_system(RECONCILER).await?;
    let places = sqlx::query!(
        r#"select distinct org_id as "org: OrgId", cluster
           from claims join nodes n on n.id = node_id join pools p on p.id = pool_id
           where org_id = (select org_id from projects where id = $1) and project_id = $1 and phase = 'active'"#,
        project.uuid()
    );
    let places = places.fetch_all(tx.conn()).await?;
    let Some(org) = places.first().map(|place| place.org) else { return Ok(Next::Rest) };
    let network = of(&mut tx, compute.settings(), org, project).await?;
    drop(tx);
    for place in places {
        compute.cluster(&place.cluster)?.set_network(org, project, &network).await?;
    }
    Ok(Next::Rest)
}

async fn find(tx: &mut Tx, id: NetworkRuleId) -> Result<NetworkRule> {
    let found = select_rules!("and r.id = $2", tx.org()?.uuid(), id.uuid());
    found.fetch_optional(tx.conn()).await?.ok_or(Error::NotFound("network rule"))
}

fn event(action: &'static str, rule: &NetworkRule) -> Event {
    Event::new(action, rule.id, format!("{} to {}", rule.from, rule.to)).detail(json!({ "port": rule.port }))
}

impl Compute {
    pub async fn network_rules(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        page: &PageQuery,
    ) -> Result<Page<NetworkRule>> {
        orgs::check_inside(ctx, org)?;
        let (mut tx, paging) = (
            self.store.read(ctx, Permission::OrgRead, Scope::Org(org)).await?,
            Paging::<NetworkRuleId>::new(page)?,
        );
        let rules = select_rules!(
            "and r.id > $2 order by r.id limit $3",
            tx.org()?.uuid(),
            paging.above(),
            paging.fetch()
        );
        Ok(paging.page(rules.fetch_all(tx.conn()).await?, |rule| rule.id))
    }

    pub async fn network_rule(&self, ctx: &Ctx, org: &Ref<OrgId>, id: NetworkRuleId) -> Result<NetworkRule> {
        orgs::check_inside(ctx, org)?;
        find(&mut self.store.read(ctx, Permission::OrgRead, Scope::Org(org)).await?, id).await
    }

    pub async fn create_network_rule(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        request: CreateNetworkRule,
    ) -> Result<NetworkRule> {
        let mut tx = self.store.write(ctx, Permission::PolicyManage, Scope::Org(org)).await?;
        let org = orgs::lock_open(&mut tx).await?.id.uuid();
        check_range("port", request.port.unwrap_or(1), 1..=65_535)?;
        let from = projects::find(&mut tx, &request.from).await.map_err(|error| error.in_field("from"))?.id;
        let to = projects::find(&mut tx, &request.to).await.map_err(|error| error.in_field("to"))?.id;
        if from == to {
            return Err(Error::invalid(
                "to",
                "A project's instances reach each other already. Choose another project.",
            ));
        }
        let count = sqlx::query_scalar!("select count(*) from network_rules where org_id = $1", org);
        check_count(count.fetch_one(tx.conn()).await?, MAX_RULES, "network rules in an org")?;
        let id = NetworkRuleId::generate();
        sqlx::query!(
            "insert into network_rules (id, org_id, from_project, to_project, port, created_at) values ($1, $2, $3, $4, $5, $6)",
            id.uuid(),
            org,
            from.uuid(),
            to.uuid(),
            request.port,
            tx.now(),
        )
        .execute(tx.conn())
        .await
        .on_constraint("network_rules_once", || Error::taken("to", "The org has this rule already."))?;
        changed(&mut tx).await?;
        let rule = find(&mut tx, id).await?;
        tx.commit(event("network_rule.create", &rule), rule).await
    }

    pub async fn delete_network_rule(&self, ctx: &Ctx, org: &Ref<OrgId>, id: NetworkRuleId) -> Result<()> {
        let mut tx = self.store.write(ctx, Permission::PolicyManage, Scope::Org(org)).await?;
        orgs::lock_open(&mut tx).await?;
        let rule = find(&mut tx, id).await?;
        sqlx::query!("delete from network_rules where id = $1", id.uuid()).execute(tx.conn()).await?;
        changed(&mut tx).await?;
        tx.commit(event("network_rule.delete", &rule), ()).await
    }
}
