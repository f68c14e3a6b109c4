-- Tenants' clusters. Their members are instances, which are admitted, handed over and stopped together.

create table training_clusters (
    id uuid primary key,
    org_id uuid not null,
    project_id uuid not null,
    name text not null,
    kind text not null check (kind in ('instances', 'kubernetes', 'slurm')),
    -- How many members are ordered, and how many of those have been handed over since it last started.
    nodes integer not null check (nodes > 0),
    settled integer not null default 0 check (settled between 0 and nodes),
    -- It follows from the members' states.
    state text not null check (state in (
        'pending_approval', 'queued', 'provisioning', 'running', 'resizing', 'recovering', 'stopping', 'stopped', 'deleting',
        'failed'
    )),
    state_reason text,
    state_since timestamptz not null,
    -- How often its command has been started, and a digest of the workloads that it was last started on.
    runs integer not null default 0,
    run_on bytea,
    -- A digest of the files that its members were last given, and of those members.
    briefed bytea,
    -- Its keys are derived from this.
    seed sealed not null,
    findings jsonb not null default '[]',
    checked_at timestamptz,
    created_at timestamptz not null,
    deleted_at timestamptz,
    version bigint not null default 1,
    foreign key (org_id, project_id) references projects (org_id, id)
);
create unique index training_clusters_name on training_clusters (project_id, name) where deleted_at is null;
create index training_clusters_by_org on training_clusters (org_id, id) where deleted_at is null;
call protect_tenant_table('training_clusters', operators => false);
call protect_projects_rows('training_clusters');

alter table instances
    add column training_cluster_id uuid references training_clusters,
    add column rank integer check ((rank is null) = (training_cluster_id is null));
create index instances_by_cluster on instances (training_cluster_id, rank) where training_cluster_id is not null;

-- The instance whose home disk this one has: itself, or its cluster's rank 0.
create function home_owner(instance uuid) returns uuid language sql stable return coalesce((
    select first.id from instances member join instances first using (training_cluster_id)
    where member.id = instance and first.rank = 0
), instance);

-- What few instances have. As subqueries, setting them up would be a third of the work of reading any instance.
create function reservation_name(reservation uuid) returns text language sql stable
    return (select name from reservations where id = reservation);
create function cluster_name(cluster uuid) returns text language sql stable
    return (select name from training_clusters where id = cluster_name.cluster);
create function queue_place(instance uuid) returns integer language sql stable
    return (select place from waiting where instance_id = instance);
create function reclaim_at(instance uuid) returns timestamptz language sql stable
    return (select c.reclaim_at from claims c where instance_id = instance and phase = 'active' and notice_sent);

-- How far a member has come that waits for the others.
alter table claims add column readiness text check (readiness in ('checking', 'ready'));
-- Of the members that a cluster's order is for, only the first waits in the queue.
alter table waiting add column count integer not null default 1;

-- Billing's record of who belongs together. Operators see it, as they see usage.
create table cluster_members (
    instance_id uuid primary key,
    org_id uuid not null,
    project_id uuid not null,
    cluster_id uuid not null,
    name text not null
);
create index cluster_members_by_cluster on cluster_members (cluster_id);
create index cluster_members_by_org on cluster_members (org_id);
call protect_tenant_table('cluster_members', operators => true);
call protect_projects_rows('cluster_members');

-- What the members of clusters get on a pool's nodes, and must pass there.
create table cluster_settings (
    pool_id uuid primary key references pools on delete cascade,
    rdma_resource text,
    rdma_devices integer not null,
    nccl_image text,
    nccl_floor_gb_per_second integer
);
