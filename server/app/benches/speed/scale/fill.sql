-- Made-up tenants and their history, written straight into the tables: ordering it all would take hours.
-- For ten nodes there are eight orgs. The org `bench` has a tenth of the instances.

create function pg_temp.id(kind integer, n bigint) returns uuid language sql immutable
    return (lpad(to_hex(kind), 4, '0') || lpad(to_hex(n), 28, '0'))::uuid;
set local timezone = 'UTC';

insert into orgs (id, name, display_name, currency, created_at)
select pg_temp.id(1, n), 'demo-' || n, 'Demo ' || n, 'USD', now() - interval '13 months'
from generate_series(1, (select count(*) * 8 / 10 - 1 from nodes)) n;
insert into projects (id, org_id, name, display_name, created_at)
select pg_temp.id(2, row_number() over ()), id, 'default', 'Default', created_at from orgs where name <> 'bench';
update billing_accounts set kind = 'invoiced', invoiced_until = date_trunc('month', now());
insert into prices (id, offering_id, purchase, amount, currency, unit, effective_at, stated_effective_at, created_at)
select pg_temp.id(3, row_number() over ()), offering_id, purchase, amount, currency, unit, '2020-01-01', '2020-01-01T00:00:00Z', '2020-01-01'
from prices where offering_id is not null;

-- No triggers and no foreign keys, for speed.
set local session_replication_role = replica;

create temporary table owners as
select row_number() over (order by o.name <> 'bench', o.id) - 1 as number, o.id as org_id, p.id as project_id
from orgs o join projects p on p.org_id = o.id;

-- Of ten nodes, five are sold whole, four by the GPU, and one is free. Each has also had eight instances in the ten months
-- before last.
create temporary table made as
with numbered as (select id, row_number() over (order by id) as place from nodes),
slots as (
    select id as node_id, place, slot, slot < 0 as over, case when slot >= 0 and place % 10 < 5 then 8 else 1 end as gpus
    from numbered, generate_series(-8, 7) slot
    where slot < 0 or slot = 0 and place % 10 < 5 or place % 10 between 5 and 8
), counted as (
    select *, row_number() over (order by over desc, place, slot) as n,
           case when over then date_trunc('month', now()) - (2 + place % 10) * interval '1 month' - slot * interval '3 days'
                else greatest(date_trunc('month', now()), date_trunc('second', now()) - interval '1 hour') end as began
    from slots
)
select n, node_id, over, began, case when over then began + interval '6 hours' end as ended, org_id, project_id,
       pg_temp.id(4, n) as id, 'vm-' || n as name, o.id as offering_id, o.gpus, o.cpus, o.memory_gib, o.scratch_gib
from counted join offerings o using (gpus)
join owners on number = case when n % 10 = 0 then 0 else 1 + n / 10 % (select count(*) - 1 from owners) end;

insert into instances (id, org_id, project_id, name, offering_id, purchase, priority, resume, region_id, image, image_reference,
                       command, setup, root, job, state, state_since, run, node_id, created_at, deleted_at)
select id, org_id, project_id, name, offering_id, 'on_demand', 0, false, (select id from regions), 'ubuntu', 'ubuntu:24.04',
       '{sleep,infinity}', '{"env": {}, "secrets": {}}', false, false, case when over then 'deleting' else 'running' end,
       coalesce(ended, began), 1, node_id, began, ended
from made order by n;
insert into orders (id, org_id, project_id, kind, state, instance_id, instance_name, offering_id, purchase, region_id, price_id,
                    unit_price, ordered_by, ordered_by_id, created_at, decided_at)
select pg_temp.id(5, n), org_id, project_id, 'create_instance', 'fulfilled', m.id, name, offering_id, purchase,
       (select id from regions), p.id, amount, 'demo@demo.example', org_id, began, began
from made m join prices p using (offering_id) where purchase = 'on_demand' and effective_at = '2020-01-01' order by n;
insert into claims (id, node_id, org_id, project_id, instance_id, run, pod, phase, phase_since, spot, dedicated, gpu_model,
                    gpus, cpus, memory_gib, scratch_gib, starts_at, ends_at)
select pg_temp.id(6, n), node_id, org_id, project_id, id, 1, 'demo/' || name, case when over then 'released' else 'active' end,
       coalesce(ended, began), false, gpus = 8, 'h100', gpus, cpus, memory_gib, scratch_gib, began, ended
from made order by n;
insert into gpu_use select org_id, project_id, 'h100', sum(gpus), 0 from made where not over group by 1, 2;
insert into work (queue, subject, due_at, stalled)
select 'identity tokens', id, now() + n % 1200 * interval '1 second', true from made where not over;
insert into usage_intervals (org_id, project_id, resource_id, resource_name, product_id, purchase, quantity, started_at, ended_at)
select org_id, project_id, id, name, offering_id, 'on_demand', gpus, began, ended from made order by n;

-- Last month, each org ran five instances twenty times for an hour.
insert into usage_intervals (org_id, project_id, resource_id, resource_name, product_id, purchase, quantity, started_at, ended_at)
select org_id, project_id, pg_temp.id(7, 5 * number + vm), 'job-' || vm, o.id, 'on_demand', 1, began, began + interval '1 hour'
from owners, generate_series(0, 4) vm, generate_series(0, 19) run, offerings o,
     lateral (select date_trunc('month', now()) - interval '1 month' + run * interval '29 hours') starts (began)
where o.gpus = 1 order by run, number, vm;
