-- The calendar: what is promised, on which nodes, and what waits. Like claims, these tables have no row-level
-- security, because admission must see every org's rows.

-- A time as the planner counts it.
create function seconds(moment timestamptz) returns bigint language sql stable
    return floor(date_part('epoch', moment))::bigint;

-- The capacity side of a reservation, or of a quote for one. It has that reservation's or quote's id.
create table promises (
    id uuid primary key,
    org_id uuid not null,
    offering_id uuid not null references offerings,
    -- Those of one region, or of one fabric.
    pools uuid[] not null,
    count integer not null check (count > 0),
    -- What each of its instances takes.
    dedicated boolean not null,
    slice text,
    gpus integer not null,
    cpus integer not null,
    memory_gib integer not null,
    scratch_gib integer not null,
    starts_at timestamptz not null,
    -- When its instances are stopped: its end, less the time for draining and cleaning.
    usable_until timestamptz not null,
    -- A quote's promise lapses then.
    held_until timestamptz,
    -- Whether spot may use what its holder leaves idle.
    lends boolean not null default false,
    -- How many of its instances cannot be delivered now.
    short integer not null default 0,
    short_since timestamptz,
    -- Whether that is all due to maintenance that was announced in time.
    short_excused boolean not null default false,
    -- Whether any of its bookings, now or later, is on a node that cannot deliver it.
    at_risk boolean not null default false,
    -- The oldest comes first when capacity is scarce.
    rank bigint generated always as identity
);
create index promises_by_end on promises (usable_until);
create index promises_in_trouble on promises (id) where at_risk or short > 0;
alter table instances add foreign key (reservation_id) references promises;
alter table claims add foreign key (reservation_id) references promises;

-- Some of a promise's instances on one node, for some of its time. At each moment they add up to its count.
create table bookings (
    promise_id uuid not null references promises on delete cascade,
    node_id uuid not null references nodes,
    count integer not null check (count > 0),
    starts_at timestamptz not null,
    usable_until timestamptz not null check (usable_until > starts_at)
);
create index bookings_on_node on bookings (node_id);
create index bookings_of_promise on bookings (promise_id);

-- Nodes that are kept to replace failed ones, and sell only as spot.
create table spares (
    node_id uuid primary key references nodes
);

-- One row for each instance that is `queued`.
create table waiting (
    instance_id uuid primary key references instances,
    order_id uuid not null references orders,
    org_id uuid not null,
    offering_id uuid not null references offerings,
    -- Where it can run, if its region, its disks or its org's policy narrow that.
    pools text[],
    node_id uuid references nodes,
    spot boolean not null,
    priority integer not null,
    queued_at timestamptz not null,
    wait_until timestamptz not null,
    -- The instance's.
    ends_at timestamptz,
    -- Among the orders for its offering, from 1.
    place integer not null,
    waits_for text not null check (waits_for in ('capacity', 'quota', 'reservation', 'turn')),
    -- Room that is being kept for it, from this time on.
    earmarked_node_id uuid references nodes,
    earmarked_from timestamptz check ((earmarked_from is null) = (earmarked_node_id is null))
);
create index waiting_by_org on waiting (org_id);
create index waiting_earmarks on waiting (earmarked_node_id) where earmarked_node_id is not null;

-- The orgs that are in each cluster, but for some claims. Only a cluster that may not be shared needs them. Postgres sets up every
-- scan of a query whether it runs or not, and a function's only when it is called.
create function cluster_tenants(present timestamptz, without uuid[]) returns table (cluster text, org_id uuid)
language plpgsql stable as $$
begin
    return query
        select distinct pools.cluster, there.org_id
        from (
            select c.node_id, c.org_id from claims c where phase <> 'released' and id <> all(without)
            union all
            select b.node_id, m.org_id from bookings b join promises m on m.id = promise_id where (held_until > present) is not false
        ) there
        join nodes on nodes.id = node_id join pools on pools.id = pool_id;
end $$;
