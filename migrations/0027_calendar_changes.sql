-- What has changed in the calendar, and in which transaction, so that a replica reads only those nodes again. Every
-- table that `calendar/read.rs` takes a node or its stays from has a trigger here.
create table calendar_changes (
    xid xid8 not null default pg_current_xact_id(),
    -- Null for a change that can affect any node.
    node_id uuid,
    -- In real time.
    at timestamptz not null default clock_timestamp()
);
create index calendar_changes_by_xid on calendar_changes (xid);

-- Its argument is the column that names the node.
create function note_changed_node() returns trigger language plpgsql as $$
declare
    was uuid;
    became uuid;
begin
    case tg_argv[0]
        when 'id' then was := old.id; became := new.id;
        when 'node_id' then was := old.node_id; became := new.node_id;
        when 'earmarked_node_id' then was := old.earmarked_node_id; became := new.earmarked_node_id;
    end case;
    if became is not null then
        insert into calendar_changes (node_id) values (became);
    end if;
    if was is not null and was is distinct from became then
        insert into calendar_changes (node_id) values (was);
    end if;
    return null;
end $$;

create function note_changed_fleet() returns trigger language plpgsql as $$
begin
    insert into calendar_changes default values;
    return null;
end $$;

create trigger noted after insert or update or delete on nodes for each row execute function note_changed_node('id');
create trigger noted after insert or update on claims for each row execute function note_changed_node('node_id');
create trigger noted after insert or update or delete on bookings for each row execute function note_changed_node('node_id');
create trigger noted after insert or update or delete on holds for each row execute function note_changed_node('node_id');
create trigger noted after insert or update or delete on layouts for each row execute function note_changed_node('node_id');
create trigger noted after insert or update or delete on node_ratings for each row execute function note_changed_node('node_id');
create trigger noted after insert or update or delete on node_stacks for each row execute function note_changed_node('node_id');
create trigger noted after insert or update or delete on spares for each row execute function note_changed_node('node_id');
create trigger noted after insert or update of earmarked_node_id, earmarked_from, ends_at or delete on waiting
    for each row execute function note_changed_node('earmarked_node_id');

create trigger noted after insert or update or delete on pools for each row execute function note_changed_fleet();
create trigger noted after insert or update or delete on power_limits for each row execute function note_changed_fleet();
create trigger noted after update of site_id on racks for each row execute function note_changed_fleet();
create trigger noted after insert or delete on clusters for each row execute function note_changed_fleet();
create trigger noted_update after update on clusters
    for each row when (old.shareable <> new.shareable) execute function note_changed_fleet();
create trigger noted after update on stacks
    for each row when (old.barred <> new.barred) execute function note_changed_fleet();
create trigger noted after update on promises
    for each row when ((old.lends, old.held_until) is distinct from (new.lends, new.held_until))
    execute function note_changed_fleet();

create index promises_by_lapse on promises (held_until) where held_until is not null;
