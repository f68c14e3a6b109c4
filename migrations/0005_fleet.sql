-- GPU servers, what is known of them, and what keeps them from sale. None of it belongs to a tenant.

create table sites (
    id uuid primary key,
    name text not null constraint sites_name unique,
    display_name text not null,
    region_id uuid not null references regions
);

create table racks (
    id uuid primary key,
    site_id uuid not null references sites,
    name text not null,
    display_name text not null,
    constraint racks_name unique (site_id, name)
);

create table nodes (
    id uuid primary key,
    name text not null constraint nodes_name unique,
    pool_id uuid not null references pools,
    rack_id uuid references racks,
    position integer,
    -- What the operator expects.
    serial text,
    expected_gpus integer,
    -- As the agent reports them. Lost GPUs are not counted.
    simulated boolean not null default false,
    gpus integer not null default 0,
    -- If its GPUs are divided: for each profile, the slices that both agent and Kubernetes report.
    slices jsonb,
    -- What Kubernetes can give to workloads, and whether it hears from the node.
    cpus integer not null default 0,
    memory_gib integer not null default 0,
    scratch_gib integer not null default 0,
    cluster_ready boolean not null default false,
    -- When it last stopped being ready, the business time until which it is known to have been alive.
    cluster_heard_until timestamptz,
    -- While the agent is silent, the business time of its last sign of life.
    silent_since timestamptz,
    -- It is known to be off, so nothing runs on it.
    fenced boolean not null default false,
    enrolled_at timestamptz
);
create index nodes_by_pool on nodes (pool_id);
create index nodes_by_rack on nodes (rack_id);
create unique index nodes_serial on nodes (upper(serial));

-- The agent's latest report, in the API's form.
create table inventories (
    node_id uuid primary key references nodes,
    -- With what its cluster runs on it.
    stack jsonb not null,
    host_dcgm text,
    machine jsonb not null,
    gpus jsonb not null,
    -- The UUIDs of the GPUs and slices that can be reached.
    devices text[] not null
);

-- A node is on sale when it has none.
create table holds (
    id uuid primary key,
    node_id uuid not null references nodes,
    kind text not null check (kind in (
        'awaiting_agent', 'silent', 'not_ready', 'inventory_mismatch', 'unvalidated', 'fault', 'remedy',
        'cleaning_failed', 'layout', 'maintenance', 'powered_off', 'unknown_pod', 'operator', 'drain', 'retired'
    )),
    -- Tells apart the holds of one kind: the maintenance window, or an operator's hold itself. Otherwise nil.
    cause uuid not null,
    owner text not null,
    reason text not null,
    drains boolean not null,
    releasable boolean not null,
    since timestamptz not null,
    unique (node_id, kind, cause)
);

-- What each cluster last said about its nodes, enrolled or not.
create table cluster_nodes (
    cluster text not null,
    name text not null,
    ready boolean not null,
    cordoned boolean not null,
    gpus integer not null,
    slices jsonb not null,
    cpus integer not null,
    memory_gib integer not null,
    scratch_gib integer not null,
    primary key (cluster, name)
);

-- The business time at which each cluster's nodes were last listed.
create table cluster_listings (
    cluster text primary key,
    listed_at timestamptz not null
);

-- The latest generation signs the certificates of the agents and of the gateway.
create table certificate_authority (
    generation integer primary key,
    certificate_pem text not null,
    -- The same key, as the generation before certified it.
    endorsement_pem text check ((endorsement_pem is null) = (generation = 1)),
    -- Null once it has been replaced.
    key_pem sealed
);
call protect_table('certificate_authority');

-- Tokens that can still be used. They expire in real time. One without a node is for all imported nodes.
create table enrolments (
    id uuid primary key,
    node_name text constraint enrolments_once unique nulls not distinct,
    pool_id uuid references pools on delete cascade check ((pool_id is null) = (node_name is null)),
    rack text,
    token_hash bytea not null unique,
    expires_at timestamptz not null
);

-- Who may speak for each node, and which replica listens.
create table agents (
    node_id uuid primary key references nodes,
    -- Of the public key, which every renewal keeps. Null once revoked.
    key_sha256 bytea constraint agents_key unique,
    certificate_expires_at timestamptz,
    -- The only stream that counts. It stays after it has ended, for its replica to time the silence.
    stream_id uuid,
    replica_id uuid,
    -- Business time. Null while the stream is open, when only its replica knows.
    last_sign_at timestamptz,
    -- Of the last inventory that was taken in under this key.
    inventory_sha256 bytea,
    check ((stream_id is null) = (replica_id is null))
);
call protect_table('agents', operators => true);

create table bmcs (
    node_id uuid primary key references nodes,
    url text not null constraint bmcs_url unique,
    username text not null,
    password sealed not null,
    certificate_sha256 text,
    wanted text check (wanted in ('on', 'off')),
    state text check (state in ('on', 'off', 'changing')),
    watts integer,
    firmware text,
    error text,
    read_at timestamptz,
    -- Rises when the address or `wanted` changes, so that a reading from before is dropped.
    version bigint not null default 1
);
call protect_table('bmcs', operators => true);

create table commands (
    id uuid primary key,
    node_id uuid not null references nodes,
    kind text not null check (kind in ('wipe', 'reset', 'partition', 'validate', 'reboot', 'update')),
    -- For a wipe, the pod that has left. For a partition, the slices.
    pod text check ((pod is not null) = (kind = 'wipe')),
    slices jsonb not null default '[]',
    -- For an update, the component and its version, and then whether it takes a reboot.
    target jsonb check ((target is not null) = (kind = 'update')),
    wants_reboot boolean not null default false,
    state text not null default 'pending' check (state in ('pending', 'done', 'failed', 'withdrawn')),
    failure text,
    -- Rises when a failed command is run again, so that a late answer to the earlier run is ignored.
    attempt integer not null default 1,
    -- The span that asked for it.
    traceparent text
);
create index commands_open on commands (node_id) where state = 'pending' or kind = 'wipe' and state = 'failed';

create table faults (
    id bigint generated always as identity primary key,
    node_id uuid not null references nodes,
    -- Its reporter's own id for it, which stays the same however often it is reported.
    reported_as text not null,
    kind text not null,
    xid integer,
    class text not null check (class in ('tenant', 'notice', 'validate', 'reset', 'reboot', 'repair')),
    device text not null,
    summary text not null,
    evidence text not null,
    recorded_at timestamptz not null,
    -- The remedy that has taken it on.
    remedy_id uuid,
    resolved_at timestamptz,
    unique (node_id, reported_as)
);
create index faults_by_node on faults (node_id, id);

-- It has its command's id.
create table validations (
    id uuid primary key,
    node_id uuid not null references nodes,
    passed boolean not null,
    checks jsonb not null,
    finished_at timestamptz not null
);
create index validations_by_node on validations (node_id, id);

create table receipts (
    id uuid primary key,
    node_id uuid not null references nodes,
    nonce text not null,
    device text not null,
    -- A slice that is made again can have a new UUID.
    device_after text not null,
    method text[] not null,
    clean boolean not null,
    simulated boolean not null,
    statement text not null,
    signature bytea not null,
    certificate_pem text not null,
    recorded_at timestamptz not null,
    unique (node_id, nonce)
);
create index receipts_by_device on receipts (node_id, device_after, id);
create trigger append_only before update or delete or truncate on receipts execute function refuse_change();

-- Each time that a pod has held a device, by the kubelet's account. A pod is NAMESPACE/NAME.
create table holdings (
    id bigint generated always as identity primary key,
    node_id uuid not null references nodes,
    pod text not null,
    device text not null,
    ended boolean not null default false,
    receipt_before uuid references receipts,
    -- While this is null, the device may hold something of the pod's.
    receipt_after uuid references receipts check (ended or receipt_after is null)
);
create index holdings_by_pod on holdings (pod);
create index holdings_unclean on holdings (node_id, device) where receipt_after is null;

-- Each node's latest readings.
create table gpu_readings (
    node_id uuid primary key references nodes,
    readings jsonb not null,
    watts integer,
    celsius integer,
    -- Both in real time. An idle node's readings are stored seldom, and so count for longer.
    read_at timestamptz not null,
    good_until timestamptz not null
);

-- Means over a minute and over an hour, for each pod that held the device, or for '' if none did.
create table gpu_samples (
    node_id uuid not null,
    step_seconds integer not null,
    at timestamptz not null,
    device text not null,
    pod text not null,
    readings integer not null,
    utilization_percent real,
    memory_used_mib real,
    temperature_celsius real,
    power_watts real,
    primary key (node_id, step_seconds, at, device, pod)
) partition by list (step_seconds);
-- All minutes are replaced every day. Apart, vacuuming them does not read three months of hours.
create table gpu_minutes partition of gpu_samples for values in (60) with (fillfactor = 80, autovacuum_vacuum_scale_factor = 0.05);
create table gpu_hours partition of gpu_samples for values in (3600) with (fillfactor = 80);
create index gpu_hours_by_pod on gpu_hours (node_id, pod, at);

create function running_mean(mean real, count integer, next real) returns real language sql immutable
    return coalesce(mean + (next - mean) / (count + 1), mean, next);
