//! Instances' named HTTP ports. Each has an origin of its own, whose first label ends in the port's id.

mod entry;

use berth_kernel::{Ctx, Error, Event, Permission, Result, Scope, Tx, check_count, check_range};
use berth_types::{InstanceId, Name, PortId};
use berth_wire::{
    compute::InstanceState,
    network::{Port, SetPort},
};
pub use entry::Door;
use serde_json::json;

use crate::{Compute, InstancePath, instances};

const MAX_PORTS: i64 = 20;
const PREFIX: &str = "port_";
/// What a DNS label leaves for the name.
const NAME_ROOM: usize = 36;

/// The port that a request's host would belong to.
pub fn port_at(host: &str) -> Option<PortId> {
    format!("{PREFIX}{}", host.split('.').next()?.rsplit('-').next()?).parse().ok()
}

impl Compute {
    fn port_url(&self, id: PortId, name: &str) -> Option<String> {
        let label = format!("{name:.NAME_ROOM$}-{}", id.to_string().trim_start_matches(PREFIX));
        self.settings().ports_url.as_ref().map(|url| url.replace('*', &label))
    }

    async fn ports_of(&self, tx: &mut Tx, instance: InstanceId) -> Result<Vec<Port>> {
        let rows = sqlx::query!(
            r#"select id as "id: PortId", name, port, public, version from ports where instance_id = $1 order by name"#,
            instance.uuid()
        );
        let ports = rows.map(|row| Port {
            url: self.port_url(row.id, &row.name),
            id: row.id,
            name: row.name,
            port: row.port,
            public: row.public,
            version: row.version,
        });
        Ok(ports.fetch_all(tx.conn()).await?)
    }

    async fn port_named(&self, tx: &mut Tx, instance: InstanceId, name: &Name) -> Result<Option<Port>> {
        Ok(self.ports_of(tx, instance).await?.into_iter().find(|port| port.name == name.as_str()))
    }

    pub async fn ports(&self, ctx: &Ctx, path: &InstancePath) -> Result<Vec<Port>> {
        let mut tx = self.store.read(ctx, Permission::InstanceRead, Scope::Org(&path.org)).await?;
        let instance = instances::find(&mut tx, path).await?.id;
        self.ports_of(&mut tx, instance).await
    }

    pub async fn port(&self, ctx: &Ctx, path: &InstancePath, name: &Name) -> Result<Port> {
        let mut ports = self.ports(ctx, path).await?.into_iter();
        ports.find(|port| port.name == name.as_str()).ok_or(Error::NotFound("port"))
    }

    /// A port that exists keeps its URL.
    pub async fn set_port(
        &self,
        ctx: &Ctx,
        path: &InstancePath,
        name: &Name,
        request: SetPort,
    ) -> Result<Port> {
        let (mut tx, record) = self.lock_instance(&ctx.clone().with_if_match(None), path).await?;
        check_range("port", request.port, 1..=65_535)?;
        if record.state == InstanceState::Deleting {
            return Err(instances::illegal(&record, "given a port", "in any other state"));
        }
        let ports = self.ports_of(&mut tx, record.id).await?;
        let before = ports.iter().find(|port| port.name == name.as_str());
        ctx.check_version(before.map_or(0, |port| port.version))?;
        let others = ports.len() - usize::from(before.is_some());
        check_count(Some(others as i64), MAX_PORTS, "ports of an instance")?;
        sqlx::query!(
            "insert into ports (id, org_id, project_id, instance_id, name, port, public) values ($1, $2, $3, $4, $5, $6, $7)
             on conflict (instance_id, name) do update set port = $6, public = $7, version = ports.version + 1",
            PortId::generate().uuid(),
            record.org.uuid(),
            record.project.uuid(),
            record.id.uuid(),
            name.as_str(),
            request.port,
            request.public,
        )
        .execute(tx.conn())
        .await?;
        let port = self.port_named(&mut tx, record.id, name).await?.ok_or(Error::NotFound("port"))?;
        let detail = json!({ "instance_id": record.id, "port": port.port, "public": port.public });
        tx.commit(Event::new("port.set", port.id, name).detail(detail), port).await
    }

    pub async fn delete_port(&self, ctx: &Ctx, path: &InstancePath, name: &Name) -> Result<()> {
        let (mut tx, record) = self.lock_instance(&ctx.clone().with_if_match(None), path).await?;
        let port = self.port_named(&mut tx, record.id, name).await?.ok_or(Error::NotFound("port"))?;
        ctx.check_version(port.version)?;
        sqlx::query!("delete from ports where id = $1", port.id.uuid()).execute(tx.conn()).await?;
        tx.commit(Event::new("port.delete", port.id, name).detail(json!({ "instance_id": record.id })), ())
            .await
    }
}
