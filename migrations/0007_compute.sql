-- Instances, the orders behind them, and the claims that quota and capacity are derived from.

-- A deleted instance stays, in state `deleting` and with `deleted_at` set.
create table instances (
    id uuid primary key,
    org_id uuid not null,
    project_id uuid not null,
    name text not null,
    display_name text,
    offering_id uuid not null references offerings,
    purchase text not null check (purchase in ('on_demand', 'spot', 'reserved')),
    -- Its foreign key is added with the promises.
    reservation_id uuid check ((reservation_id is not null) = (purchase = 'reserved')),
    -- How long its latest order may wait for capacity or quota, and its rank among its org's.
    stated_wait_until text,
    priority integer not null,
    -- Whether it is ordered again after being reclaimed, and whether that is still to be done.
    resume boolean not null,
    resume_due boolean not null default false,
    -- Null until it is first admitted, unless the order named one.
    region_id uuid references regions,
    -- The image as it was when the instance was ordered.
    image text not null,
    image_reference text not null,
    command text[] not null,
    -- Its variables, secrets, script and token audience.
    setup jsonb not null,
    root boolean not null,
    job boolean not null,
    exit_code integer,
    idle_minutes integer,
    -- Kept only for an instance with `idle_minutes`.
    last_visited_at timestamptz,
    state text not null check (
        state in (
            'pending_approval', 'queued', 'provisioning', 'running', 'recovering', 'stopping', 'stopped', 'deleting', 'failed'
        )
    ),
    state_reason text,
    state_since timestamptz not null,
    -- The same moment in real time, which deadlines count from.
    state_entered_at timestamptz not null default now(),
    -- Counts its starts, and relaunches after a lost workload. The latest one
    -- has a claim of the same number, on this node.
    run integer not null,
    node_id uuid references nodes check ((node_id is null) = (run = 0)),
    ends_at timestamptz,
    stated_ends_at text,
    created_at timestamptz not null,
    deleted_at timestamptz check (deleted_at is null or state = 'deleting'),
    version bigint not null default 1,
    foreign key (org_id, project_id) references projects (org_id, id)
);
create unique index instances_name on instances (project_id, name) where deleted_at is null;
create index instances_by_org on instances (org_id, deleted_at);
create index instances_listed on instances (org_id, id) where deleted_at is null;
create index instances_listed_by_name on instances (org_id, name, id) where deleted_at is null;
create index instances_dormant on instances (org_id) where deleted_at is null and state in ('stopped', 'failed');
create index instances_as_root on instances (project_id) where deleted_at is null and root;
call protect_tenant_table('instances', operators => false);
call protect_projects_rows('instances');

create table orders (
    id uuid primary key,
    org_id uuid not null,
    project_id uuid not null,
    kind text not null check (
        kind in ('create_instance', 'start_instance', 'create_volume', 'grow_volume', 'create_snapshot')
    ),
    state text not null check (
        state in ('pending_approval', 'queued', 'accepted', 'fulfilled', 'failed', 'cancelled', 'refused', 'rejected')
    ),
    code text check ((code is not null) = (state = 'refused')),
    reason text,
    instance_id uuid references instances,
    instance_name text,
    offering_id uuid references offerings,
    -- A volume or a snapshot. Its foreign key is added with that table.
    volume_id uuid,
    volume_name text,
    storage_class_id uuid references storage_classes,
    size_gib integer,
    previous_size_gib integer check ((previous_size_gib is not null) = (kind = 'grow_volume')),
    purchase text not null check (purchase in ('on_demand', 'spot', 'reserved')),
    region_id uuid references regions,
    price_id uuid not null references prices,
    -- That price, or what the org has agreed in its place.
    unit_price numeric not null,
    ordered_by text not null,
    ordered_by_id uuid not null,
    reviewed_by text,
    created_at timestamptz not null,
    decided_at timestamptz,
    foreign key (org_id, project_id) references projects (org_id, id),
    check ((state in ('pending_approval', 'queued', 'accepted')) = (decided_at is null)),
    constraint orders_one_subject check (
        case when kind in ('create_instance', 'start_instance')
            then (instance_name, offering_id) is not null and (volume_id, volume_name, storage_class_id, size_gib) is null
            else (volume_name, storage_class_id, size_gib) is not null and (instance_id, instance_name, offering_id) is null
        end
    )
);
create index orders_by_org on orders (org_id, id);
create index orders_pending on orders (org_id, id) where state = 'pending_approval';
create index orders_unmet on orders (decided_at) where state in ('refused', 'failed');
create index orders_by_instance on orders (instance_id);
call protect_tenant_table('orders', operators => true);
call protect_projects_rows('orders');

-- What an org lets its members order. An empty list allows anything.
create table policies (
    org_id uuid primary key references orgs,
    regions text[] not null,
    offerings text[] not null,
    isolations text[] not null,
    max_lifetime_hours integer,
    approval_above numeric,
    registries text[] not null,
    require_digest boolean not null,
    version bigint not null default 1
);
call protect_tenant_table('policies', operators => false);

-- What the operator has decided about an org.
create table restrictions (
    org_id uuid primary key references orgs,
    dedicated_only boolean not null default false,
    may_send_mail boolean not null default false,
    -- Rises with each change to what its instances can reach.
    network_version bigint not null default 1
);
call protect_tenant_table('restrictions', operators => true);

-- Versions come from a sequence, so that a quota which is removed and set again does not repeat one.
create sequence quota_versions;

-- A null project is the whole org.
create table quotas (
    org_id uuid not null references orgs,
    project_id uuid,
    resource text not null,
    amount integer not null check (amount >= 0),
    -- Projects with a shared quota can use what the others leave of theirs.
    shared boolean not null default false check (not shared or project_id is not null),
    version bigint not null default nextval('quota_versions'),
    foreign key (org_id, project_id) references projects (org_id, id),
    constraint quotas_once unique nulls not distinct (org_id, project_id, resource)
);
call protect_tenant_table('quotas', operators => true);

create table quota_requests (
    id uuid primary key,
    org_id uuid not null references orgs,
    resource text not null,
    wanted integer not null,
    reason text not null,
    requested_by text not null,
    requested_by_id uuid not null,
    state text not null check (state in ('open', 'granted', 'declined', 'withdrawn')),
    granted integer check ((granted is not null) = (state = 'granted')),
    answer text,
    created_at timestamptz not null,
    answered_at timestamptz
);
create index quota_requests_by_org on quota_requests (org_id, id);
create unique index quota_requests_one_open on quota_requests (org_id, resource) where state = 'open';
call protect_tenant_table('quota_requests', operators => true);

-- Part of a node, for one start of one instance. Admission must see every org's claims, or it
-- would oversell, so this table and the sum below have no row-level security.
--   active:    counts against quota and takes up the node
--   releasing: takes up the node until the workload is confirmed gone
--   cleaning:  can be sold again, but nothing starts on the node yet
create table claims (
    id uuid primary key,
    node_id uuid not null references nodes,
    org_id uuid not null,
    project_id uuid not null,
    instance_id uuid not null references instances,
    run integer not null,
    -- NAMESPACE/NAME, as the node's agent knows its workload.
    pod text not null,
    phase text not null check (phase in ('active', 'releasing', 'cleaning', 'released')),
    -- In real time.
    phase_since timestamptz not null default now(),
    -- Its workload ran and has been lost, so its GPUs may be free without having been cleaned.
    interrupted boolean not null default false,
    -- It has no workload, and only keeps its instance's place on a node that is out of service.
    parked boolean not null default false,
    spot boolean not null,
    -- It is inside this reservation, and counts against no quota.
    reservation_id uuid,
    -- When a spot claim that has been given notice must end. Sending the notice can put it off, so until then it is not shown.
    reclaim_at timestamptz check (reclaim_at is null or spot),
    reclaimed_for_power boolean not null default false,
    notice_sent boolean not null default false,
    -- Its reservation has lost its room on the node, so its instance must move.
    displaced boolean not null default false,
    -- The leaving claims whose room or power it has been sold. Nothing is launched for it until they are gone.
    waits_for uuid[] not null default '{}',
    dedicated boolean not null,
    -- The sandbox that it was admitted with, whatever its pool has later.
    runtime_class text,
    gpu_model text not null,
    -- A MIG profile, or 'shared' for a time slice. Null for whole GPUs.
    slice text,
    gpus integer not null check (gpus >= 0),
    cpus integer not null,
    memory_gib integer not null,
    scratch_gib integer not null,
    starts_at timestamptz not null,
    -- Null for ever; then the instance's `ends_at`, or when it was stopped.
    ends_at timestamptz check (ends_at >= starts_at),
    unique (instance_id, run)
);
create index claims_on_node on claims (node_id) where phase <> 'released';
create index claims_by_org on claims (org_id);
create index claims_released on claims (node_id, phase_since) where phase = 'released';
create index claims_released_by_pod on claims (pod) where phase = 'released';
create index claims_leaving on claims (phase_since) where phase in ('releasing', 'cleaning');
create index claims_without_gpus on claims (org_id) where phase = 'active' and gpus = 0;
create index claims_in_reservation on claims (reservation_id) where phase in ('active', 'releasing') and reservation_id is not null;
create index claims_waiting on claims (node_id) where phase = 'active' and waits_for <> '{}';
create index claims_parked on claims (node_id) where phase = 'active' and parked;
create unique index claims_one_active on claims (instance_id) where phase = 'active';

-- The devices of a node that someone outside the org holds, or has held since they were last cleaned.
create function strangers_devices(node uuid, org uuid) returns setof text language sql stable as $$
    select device from holdings h
    where node_id = node and receipt_after is null
      and pod not in (select pod from claims where node_id = node and org_id = org and phase <> 'released')
      and not exists (select from claims where pod = h.pod and org_id = org and phase = 'released')
$$;

-- The sums of claims that admission would otherwise add up while it holds the org's lock.
create table gpu_use (
    org_id uuid not null,
    project_id uuid not null,
    gpu_model text not null,
    active integer not null,
    releasing integer not null,
    primary key (org_id, project_id, gpu_model)
) with (fillfactor = 50);

create function count_claim() returns trigger language plpgsql as $$
declare
    more_active integer := coalesce(new.gpus * (new.phase = 'active')::integer, 0)
        - coalesce(old.gpus * (old.phase = 'active')::integer, 0);
    more_releasing integer := coalesce(new.gpus * (new.phase = 'releasing')::integer, 0)
        - coalesce(old.gpus * (old.phase = 'releasing')::integer, 0);
begin
    if new.reservation_id is null and (more_active <> 0 or more_releasing <> 0) then
        insert into gpu_use as sums values (new.org_id, new.project_id, new.gpu_model, more_active, more_releasing)
        on conflict (org_id, project_id, gpu_model) do update
        set active = sums.active + more_active, releasing = sums.releasing + more_releasing;
    end if;
    return null;
end $$;
-- It runs at the commit, so a sum is the last thing that any transaction locks, and it is held briefly.
create constraint trigger counted after insert or update on claims initially deferred
    for each row execute function count_claim();
create trigger never_deleted before delete or truncate on claims execute function refuse_change();
