-- Updating nodes' software in waves, and the windows in which tenants' nodes take their turn.

create table rollouts (
    id uuid primary key,
    component text not null,
    version text not null,
    method text not null check (method in ('program', 'gpu_operator')),
    state text not null check (
        state in ('running', 'paused', 'rolling_back', 'cancelling', 'done', 'rolled_back', 'cancelled')
    ),
    state_reason text,
    -- It has been told to roll back, and goes on doing so when it is resumed.
    reverting boolean not null default false,
    canary_nodes integer not null,
    soak_minutes integer not null,
    max_out integer not null,
    notice_hours integer not null,
    window_minutes integer not null,
    checkpoint_minutes integer not null,
    break_promises boolean not null,
    roll_back_canary boolean not null,
    deadline timestamptz not null,
    -- Operators have been told that the deadline has passed.
    overdue boolean not null default false,
    soak_from timestamptz,
    -- The last fault in the fleet before the soak began.
    soak_after_fault bigint,
    soaked boolean not null default false,
    created_at timestamptz not null,
    ended_at timestamptz check ((ended_at is not null) = (state in ('done', 'rolled_back', 'cancelled')))
);

-- A rollout's window is maintenance whose nodes the rollout holds itself, and which the public does not see.
alter table incidents add column rollout_id uuid references rollouts;
create index incidents_of_rollout on incidents (rollout_id) where rollout_id is not null;

create table patch_windows (
    id uuid primary key references incidents,
    -- The orgs that have heard of it.
    told uuid[] not null default '{}',
    moves integer not null default 0,
    -- A tenant has moved it, and the news has not gone out.
    moved boolean not null default false,
    -- Set when it opens, which is when its instances are signalled.
    drain_at timestamptz
);

create table rollout_nodes (
    rollout_id uuid not null references rollouts,
    node_id uuid not null references nodes,
    step text not null default 'waiting' check (step in (
        'waiting', 'signalled', 'draining', 'updating', 'rebooting', 'checking', 'validating',
        'failed', 'updated', 'restored', 'skipped'
    )),
    -- In real time.
    step_since timestamptz not null default now(),
    -- Its rollout has not ended.
    open boolean not null default true,
    -- It is on its way back to `previous`.
    reverting boolean not null default false,
    -- What it reported before it was first changed.
    previous text not null,
    -- An update has been asked for, so it may no longer be as it was.
    changed boolean not null default false,
    -- The canary is wave 0.
    wave integer,
    -- It is also the cause of the node's hold. Without a window, the rollout is.
    window_id uuid references patch_windows,
    command_id uuid references commands,
    note text,
    started_at timestamptz,
    ended_at timestamptz,
    primary key (rollout_id, node_id)
);
create unique index rollout_nodes_one_open on rollout_nodes (node_id) where open;
create index rollout_nodes_in_window on rollout_nodes (window_id) where window_id is not null;

-- The holds under which a node could not be updated. One that only keeps it from sale is no obstacle.
create view unfit_holds as
    select node_id, reason from holds
    where kind in ('awaiting_agent', 'silent', 'not_ready', 'inventory_mismatch', 'fault', 'remedy', 'cleaning_failed',
                   'layout', 'maintenance', 'powered_off', 'retired');
