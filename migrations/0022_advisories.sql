-- Security advisories, and what they mean for nodes. None of it belongs to a tenant.
--
-- Nodes that run the same software in one pool share a stack, and verdicts are about stacks. So a bulletin
-- writes a row for each stack, however many nodes there are. A node's history is where its stacks' spans
-- overlap their verdicts' spans. Spans are in steps, since many changes can have one business time.

-- The parts of the GPU stack that each cluster last ran on its nodes, enrolled or not.
create table add_ons (
    cluster text not null,
    name text not null,
    -- By component: its version, or null if its image does not tell.
    parts jsonb not null,
    -- In real time: since when one of them has had no pod.
    missing_since timestamptz,
    primary key (cluster, name)
);

create sequence advisory_steps;

create table advisories (
    id uuid primary key,
    -- With the name, what a revision has in common with those before it. Empty for one by hand.
    namespace text not null,
    name text not null,
    publisher text not null,
    title text not null,
    revision text not null,
    source text not null check (source in ('upload', 'feed', 'folder', 'hand')),
    severity text not null,
    cves text[] not null,
    -- What the bulletin says, as it was read.
    flaws jsonb not null,
    released_at timestamptz,
    imported_at timestamptz not null,
    -- It stays for the nodes' history.
    withdrawn boolean not null default false,
    -- Sums over its verdicts.
    affected integer not null default 0,
    not_affected integer not null default 0,
    unknown integer not null default 0,
    -- Since when some node has been affected or unknown.
    opened_at timestamptz,
    deadline timestamptz check ((deadline is null) = (opened_at is null)),
    -- What operators have been told, of what is still so.
    alerts text[] not null default '{}',
    unique (namespace, name)
);

create table judgements (
    id uuid primary key,
    advisory_id uuid not null references advisories,
    verdict text not null check (verdict in ('affected', 'not_affected')),
    reason text not null,
    pool_id uuid references pools on delete cascade,
    component text,
    installed_version text check ((installed_version is null) = (component is null)),
    lapsed boolean not null default false,
    created_at timestamptz not null
);
create index judgements_by_advisory on judgements (advisory_id);

-- One that loses its last node is never used again.
create table stacks (
    id bigint generated always as identity primary key,
    -- It outlives its pool.
    pool_id uuid not null,
    software jsonb not null,
    nodes integer not null,
    -- How it is below its pool's baseline, and whether that keeps its nodes from being shared.
    shortfall text,
    barred boolean not null default false
);
create unique index stacks_in_use on stacks (pool_id, software) where nodes > 0;

create table node_stacks (
    node_id uuid not null references nodes,
    stack_id bigint not null references stacks,
    from_step bigint not null,
    since timestamptz not null,
    until_step bigint,
    until timestamptz check ((until is null) = (until_step is null)),
    primary key (node_id, from_step)
);
create unique index node_stacks_now on node_stacks (node_id) where until_step is null;
create index node_stacks_by_stack on node_stacks (stack_id) where until_step is null;

-- They take no more instances that share a host with other orgs.
create view barred_nodes as
select node_id from node_stacks join stacks s on s.id = stack_id where barred and until_step is null;

create table verdicts (
    advisory_id uuid not null references advisories,
    stack_id bigint not null references stacks,
    verdict text not null check (verdict in ('affected', 'not_affected', 'unknown')),
    reason text not null,
    judged boolean not null,
    severity text not null,
    cves text[] not null,
    -- The verdict on each part that the bulletin names, and the part that counts most.
    parts jsonb not null,
    component text,
    installed_version text,
    fixed_version text,
    from_step bigint not null,
    since timestamptz not null,
    until_step bigint,
    until timestamptz check ((until is null) = (until_step is null))
);
create index verdicts_by_stack on verdicts (stack_id);
create unique index verdicts_now on verdicts (advisory_id, stack_id) where until_step is null;

create table patch_deadlines (
    critical_days integer not null,
    high_days integer not null,
    medium_days integer not null,
    low_days integer not null,
    singleton boolean primary key default true check (singleton)
);
insert into patch_deadlines values (7, 30, 90, 180);

create table baselines (
    pool_id uuid primary key references pools on delete cascade,
    minimums jsonb not null,
    stop_sharing boolean not null
);

create table advisory_feeds (
    id uuid primary key,
    name text not null constraint advisory_feeds_name unique,
    -- Null for the folder in the server's settings.
    url text,
    period_minutes integer not null,
    -- One reading, to the end, can take many steps.
    round bigint not null default 0,
    -- In real time.
    read_at timestamptz,
    problem text,
    -- Whether operators know that it, or a file of it, has a problem.
    alerted boolean not null default false
);

create table advisory_files (
    feed_id uuid not null references advisory_feeds on delete cascade,
    name text not null,
    -- What its index said of its last change. Null if it is to be fetched in the next round in any case.
    stamp text,
    round bigint not null,
    problem text,
    primary key (feed_id, name)
);
