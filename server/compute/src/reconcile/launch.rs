//! Describing an instance's workload, and asking its cluster for it.

use berth_kernel::{Error, Result, work::Next};
use berth_types::Script;
use berth_wire::{catalog::GpuVendor, compute::Setup, layout::TIME_SLICE};
use sqlx::types::Json;

use super::{
    RECHECK, RECONCILER,
    decide::CLUSTER_SILENT,
    identity,
    instance::{self, explain},
    release,
};
use crate::{
    Compute, images,
    instances::Record,
    network,
    orchestrator::{Contents, OrchestratorError, User, Workload},
    quotas, secrets, training, volumes,
};

pub(super) async fn launch(compute: &Compute, record: &Record) -> Result<Next> {
    let fail = async |reason| instance::fail(compute, record, reason).await;
    let vlan = match training::join_partition(compute, record).await? {
        Ok(vlan) => vlan,
        Err(reason) => return instance::wait(compute, record, Some(&reason), RECHECK).await,
    };
    let (mut workload, keyed_pool) = match workload(compute, record).await {
        Err(Error::Invalid(mut problems)) => return fail(problems.remove(0).detail).await,
        other => other?,
    };
    if let Some(cluster) = record.training_cluster {
        training::equip(compute, record, cluster, vlan, &mut workload).await?;
    }
    let (disks, space) = match training::kubernetes::make_placeholder(compute, record, &mut workload).await? {
        None => {
            if let Some(pool) = keyed_pool
                && let Some(refusal) =
                    Box::pin(images::vet_launch(compute, record, pool, &mut workload)).await?
            {
                return fail(refusal).await;
            }
            (volumes::for_launch(compute, record).await?, None)
        }
        Some(placeholder) if placeholder.unclean => {
            return release::renew(compute, record).await.map(|()| Next::Rest);
        }
        Some(placeholder) => (Default::default(), placeholder.space),
    };
    let cluster = compute.cluster(&record.cluster)?;
    (workload.contents.home, workload.contents.mounts) = (disks.home, disks.mounts);
    let launched = async {
        if let Some(home) = &disks.unmade_home {
            cluster.make_disk(home).await?;
        }
        if let Some(space) = &space {
            cluster.tenants().make_space(space).await?;
        }
        if workload.dedicated {
            cluster.dedicate_node(&workload.node, Some(workload.org)).await?;
        }
        cluster.start_workload(&workload).await
    };
    match launched.await {
        Ok(()) => Ok(Next::After(RECHECK)),
        Err(OrchestratorError::Refused(reason)) => fail(format!("The cluster refused it: {reason}")).await,
        Err(error) => {
            explain(compute, record, Some(CLUSTER_SILENT)).await?;
            Err(error.into())
        }
    }
}

/// Without its disks. With it comes its pool, if that or its org has signing keys.
async fn workload(compute: &Compute, record: &Record) -> Result<(Workload, Option<String>)> {
    let token = identity::token(compute, record.id).await?.ok_or(Error::Stale)?.0;
    let (mut tx, settings) = (compute.store.read_as_system(RECONCILER).await?, compute.settings());
    let row = sqlx::query!(
        r#"select n.name as node, dedicated, command, c.runtime_class, device_class,
                  o.gpu_vendor as "gpu_vendor: GpuVendor", c.slice, c.gpus, c.cpus, c.memory_gib, shared_memory_gib,
                  c.scratch_gib, setup as "setup: Json<Setup>", job,
                  exists (select from instances where project_id = i.project_id and root and deleted_at is null) as "has_root!",
                  (select p.name from signing_keys where holder in (c.org_id, p.id) limit 1) as keyed_pool,
                  c.gpus > 0 and (
                      exists (select from claims where node_id = c.node_id and org_id <> c.org_id and phase <> 'released' and gpus > 0)
                      or exists (select from strangers_devices(c.node_id, c.org_id))
                  ) as "gated!"
           from claims c
           join instances i on i.id = instance_id
           join offerings o on o.id = offering_id
           join nodes n on n.id = c.node_id
           join pools p on p.id = pool_id
           where instance_id = $1 and c.run = $2"#,
        record.id.uuid(),
        record.run,
    );
    let row = row.fetch_one(tx.conn()).await?;
    let (setup, dedicated) = (row.setup.0, row.dedicated || row.slice.as_deref() == Some(TIME_SLICE));
    let login =
        secrets::login_if_own(&mut tx, record.project, &record.image, &record.image_reference).await?;
    let contents = Contents {
        hostname: Some(record.name.clone()),
        own_image: secrets::is_own_image(&record.image),
        login,
        env: setup.env.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect(),
        secrets: secrets::values(&mut tx, record.project, &setup).await?,
        script: setup.startup_script.as_ref().map(Script::runnable),
        token: Some(token),
        job: row.job,
        user: match record.root {
            false => User::Plain,
            true if dedicated || row.runtime_class.is_some() => User::Root,
            true => User::RootInUserNamespace,
        },
        shared_memory_gib: Some(row.shared_memory_gib),
        scratch_gib: Some(row.scratch_gib),
        ..Contents::default()
    };
    let workload = Workload {
        key: record.workload(),
        org: record.org,
        node: row.node,
        dedicated,
        gated: row.gated,
        image: record.image_reference.to_string(),
        command: row.command,
        helper_image: settings.helper_image.clone(),
        runtime_class: row.runtime_class,
        gpu_vendor: row.gpu_vendor,
        slice: row.slice,
        device_class: row.device_class,
        gpus: row.gpus,
        cpus: row.cpus,
        memory_gib: row.memory_gib,
        project_gpu_limit: quotas::backstop(&mut tx, settings, record.org, record.project).await?,
        project_has_root: row.has_root,
        network: network::of(&mut tx, settings, record.org, record.project).await?,
        contents,
    };
    Ok((workload, row.keyed_pool))
}
