-- Who may do what in an org: roles, single sign-on, and the credentials that carry them.
-- Whatever hangs on a member or a service account goes with it.

create table service_accounts (
    id uuid primary key,
    org_id uuid not null references orgs,
    name text not null,
    role text check (role <> 'owner'),
    created_at timestamptz not null,
    constraint service_accounts_name unique (org_id, name),
    unique (org_id, id)
);
call protect_tenant_table('service_accounts', operators => false);

create table roles (
    id uuid primary key,
    org_id uuid not null references orgs,
    name text not null,
    display_name text not null,
    permissions text[] not null,
    version bigint not null default 1,
    constraint roles_name unique (org_id, name)
);
call protect_tenant_table('roles', operators => false);

create table groups (
    id uuid primary key,
    org_id uuid not null references orgs,
    name text not null,
    display_name text not null,
    source text not null check (source in ('manual', 'provider', 'directory')),
    -- What the provider calls it in the groups claim, or the directory's `externalId`.
    external_name text check (external_name is not null or source <> 'provider'),
    version bigint not null default 1,
    constraint groups_name unique (org_id, name),
    unique (org_id, id)
);
call protect_tenant_table('groups', operators => false);

create table group_members (
    org_id uuid not null,
    group_id uuid not null,
    user_id uuid not null,
    primary key (group_id, user_id),
    foreign key (org_id, group_id) references groups (org_id, id) on delete cascade,
    foreign key (org_id, user_id) references members on delete cascade
);
create index group_members_by_user on group_members (org_id, user_id);
call protect_tenant_table('group_members', operators => false);

create table bindings (
    id uuid primary key,
    org_id uuid not null,
    user_id uuid,
    group_id uuid,
    service_account_id uuid,
    subject_id uuid not null generated always as (coalesce(user_id, group_id, service_account_id)) stored,
    role text not null check (role <> 'owner'),
    -- Null for the whole org.
    project_id uuid,
    foreign key (org_id, user_id) references members on delete cascade,
    foreign key (org_id, group_id) references groups (org_id, id) on delete cascade,
    foreign key (org_id, service_account_id) references service_accounts (org_id, id) on delete cascade,
    foreign key (org_id, project_id) references projects (org_id, id),
    check (num_nonnulls(user_id, group_id, service_account_id) = 1),
    constraint bindings_once unique nulls not distinct (org_id, subject_id, role, project_id)
);
call protect_tenant_table('bindings', operators => false);

-- SCIM's users. One is tied to a Berth user once they are a member. A deleted one stays, so that
-- single sign-on does not let them back in.
create table directory_users (
    id uuid primary key,
    org_id uuid not null references orgs,
    user_name text not null,
    external_id text,
    email text,
    active boolean not null,
    deleted boolean not null default false,
    user_id uuid references users,
    attributes jsonb not null,
    unique (org_id, id)
);
create unique index directory_users_name on directory_users (org_id, lower(user_name)) where not deleted;
create index directory_users_by_user on directory_users (org_id, user_id);
call protect_tenant_table('directory_users', operators => false);

create table directory_group_members (
    org_id uuid not null,
    group_id uuid not null,
    directory_user_id uuid not null,
    primary key (group_id, directory_user_id),
    foreign key (org_id, group_id) references groups (org_id, id) on delete cascade,
    foreign key (org_id, directory_user_id) references directory_users (org_id, id) on delete cascade
);
create index directory_groups_by_user on directory_group_members (directory_user_id);
call protect_tenant_table('directory_group_members', operators => false);

create view group_people as
    select org_id, group_id, user_id from group_members
    union all
    select u.org_id, group_id, u.user_id
    from directory_group_members join directory_users u on u.id = directory_user_id
    where u.active;

-- The bindings that count for a member, a service account or a group. `permissions` is null for a built-in role.
create function bound_roles(org uuid, subject uuid)
returns table (binding_id uuid, role text, permissions text[], project_id uuid, group_id uuid)
language plpgsql stable as $$
begin
    return query
        select b.id, b.role, r.permissions, b.project_id, b.group_id
        from bindings b left join roles r on r.org_id = org and r.name = b.role
        where b.org_id = org and b.subject_id = any(
            subject || array(select p.group_id from group_people p where p.org_id = org and p.user_id = subject)
        );
end $$;

-- An org's OpenID Connect provider, or with no org the installation's.
create table providers (
    id uuid primary key,
    org_id uuid references orgs,
    display_name text not null,
    issuer text not null,
    client_id text not null,
    client_secret sealed not null,
    scopes text[] not null,
    groups_claim text not null,
    checks_second_factor boolean not null,
    default_role text check (default_role <> 'owner'),
    operator_groups jsonb not null,
    version bigint not null default 1,
    constraint providers_once unique nulls not distinct (org_id)
);
call protect_tenant_table('providers', operators => false);
create policy operator on providers using (current_access() = 'operator' and org_id is null);

create table identities (
    id uuid primary key,
    provider_id uuid not null references providers on delete cascade,
    org_id uuid,
    issuer text not null,
    subject text not null,
    email text,
    user_id uuid not null references users,
    -- Linked to an account that existed. A recovery removes it, as an intruder may have added it.
    added_by_user boolean not null,
    unique (provider_id, issuer, subject),
    constraint identities_one_a_user unique (user_id, provider_id, issuer)
);
call protect_tenant_table('identities', operators => false);
create policy operator on identities using (current_access() = 'operator' and org_id is null);

create table domains (
    id uuid primary key,
    org_id uuid not null references orgs,
    name text not null,
    challenge text not null,
    verified_at timestamptz,
    constraint domains_name unique (org_id, name)
);
create unique index domains_verified_once on domains (name) where verified_at is not null;
call protect_tenant_table('domains', operators => false);

-- Which outside tokens can be exchanged for a service account's.
create table trusts (
    id uuid primary key,
    org_id uuid not null,
    service_account_id uuid not null,
    name text not null,
    issuer text not null,
    audience text not null,
    subject text not null,
    claims jsonb not null,
    foreign key (org_id, service_account_id) references service_accounts (org_id, id) on delete cascade,
    constraint trusts_name unique (service_account_id, name)
);
call protect_tenant_table('trusts', operators => false);

-- Every credential: a signed-in browser, a user's token or SSH key, or a service account's key. Secrets are
-- stored as hashes, and the times that decide anything are real ones.
create table tokens (
    id uuid primary key,
    kind text not null check (kind in ('browser', 'sign_in', 'device', 'personal', 'key', 'workload', 'ssh')),
    user_id uuid references users,
    org_id uuid,
    service_account_id uuid,
    holder_id uuid not null generated always as (coalesce(user_id, service_account_id)) stored,
    name text not null,
    -- A browser's session holds the id instead. A public key is no secret, so it must never be found here.
    hash bytea unique check ((hash is null) = (kind in ('browser', 'ssh'))),
    public_key text check ((public_key is not null) = (kind = 'ssh')),
    fingerprint text constraint tokens_fingerprint unique check ((fingerprint is not null) = (kind = 'ssh')),
    hint text not null,
    created_at timestamptz not null,
    expires_at timestamptz,
    stated_expires_at text,
    -- The expiry that it was made with. A rotation brings `expires_at` forward.
    first_expires_at timestamptz,
    idle_seconds integer,
    last_used_at timestamptz,
    last_used_ip text,
    -- Its scope. Null and empty limit nothing.
    permissions text[],
    project_id uuid references projects,
    allowed_ips text[] not null,
    -- What was shown to get it. A token has that of the credential that made it.
    second_factor boolean not null,
    confirmed_at timestamptz,
    -- Orgs whose provider has signed this user in, and those where it checked a second factor.
    vouched_by uuid[] not null,
    second_factor_for uuid[] not null,
    -- Set when an org's provider is the only witness. It then opens nothing but that org.
    confined_to uuid,
    identity_id uuid references identities on delete cascade,
    trust_id uuid references trusts on delete cascade,
    foreign key (org_id, service_account_id) references service_accounts (org_id, id) match full on delete cascade,
    foreign key (confined_to, user_id) references members on delete cascade,
    check ((user_id is null) <> (service_account_id is null))
);
create index tokens_by_holder on tokens (holder_id, id);
create index tokens_by_identity on tokens (identity_id) where identity_id is not null;
call protect_tenant_table('tokens', operators => false);
create policy own on tokens using (current_access() = 'user' and user_id = current_user_id());

create function is_live(token tokens) returns boolean language sql stable
    return (token.expires_at > now()) is not false
        and (token.last_used_at + make_interval(secs => token.idle_seconds) > now()) is not false;

-- The SSH gateway's Ed25519 key.
create table ssh_host_key (
    seed sealed not null,
    singleton boolean primary key default true check (singleton)
);
call protect_table('ssh_host_key');

-- The RSA key that signs instances' identity tokens.
create table issuer_key (
    pkcs8 sealed not null,
    -- The JWK of the key before it, which is published until its tokens have expired.
    previous jsonb,
    previous_until timestamptz check ((previous is null) = (previous_until is null)),
    singleton boolean primary key default true check (singleton)
);
call protect_table('issuer_key');

-- A program that waits for someone to sign it in.
create table device_codes (
    hash bytea primary key,
    user_code text not null unique,
    name text not null,
    ip text,
    expires_at timestamptz not null,
    polled_at timestamptz,
    denied boolean not null default false,
    approved_with uuid references tokens on delete cascade
);
call protect_table('device_codes');

-- An operator's way into an org's workloads.
create table support_grants (
    id uuid primary key,
    org_id uuid not null references orgs,
    operator_id uuid not null references users,
    operator_email text not null,
    reason text not null,
    access text not null check (access in ('read', 'manage')),
    hours integer not null,
    state text not null check (state in ('requested', 'active', 'denied', 'ended')),
    created_at timestamptz not null,
    -- When a request, or else the access, lapses.
    expires_at timestamptz not null
);
create index support_grants_by_org on support_grants (org_id, id);
create index support_grants_active on support_grants (operator_id) where state = 'active';
call protect_tenant_table('support_grants', operators => true);

-- Rises with every commit that changes what `resolve_caller` would answer. A replica may use an
-- answer again only after it has seen that this has not moved.
create table access_epoch (
    epoch bigint not null,
    singleton boolean primary key default true check (singleton)
) with (fillfactor = 10);
insert into access_epoch (epoch) values (1);

create function raise_access_epoch() returns trigger language plpgsql as $$
begin
    if current_setting('berth.epoch_raised', true) is distinct from 'yes' then
        update access_epoch set epoch = epoch + 1;
        perform set_config('berth.epoch_raised', 'yes', true);
    end if;
    return null;
end $$;

-- They run at the commit, so the epoch's row is locked last and briefly.
do $$
declare
    target regclass;
begin
    foreach target in array array[
        'users', 'factors', 'orgs', 'members', 'service_accounts', 'roles', 'group_members', 'bindings',
        'directory_users', 'directory_group_members', 'support_grants', 'identities'
    ] loop
        execute format(
            'create constraint trigger changes_access after insert or update or delete on %s initially deferred
             for each row execute function raise_access_epoch()', target);
    end loop;
end $$;
create constraint trigger revoked after delete on tokens initially deferred
    for each row execute function raise_access_epoch();
create constraint trigger changed after update on tokens initially deferred
    for each row when (old.last_used_at is not distinct from new.last_used_at) execute function raise_access_epoch();

-- Who is calling, and all that they hold, as `iam/src/authenticate.rs` reads it. It takes a token's
-- hash, a credential's id, or a user whom Berth itself acts as. It runs before there is a caller, in
-- one round trip, and its access ends with its statement.
create function resolve_caller(token_hash bytea, token_id uuid, acting_as uuid, client inet, is_use boolean)
returns json language plpgsql as $$
declare
    token tokens;
    holder uuid := acting_as;
    outside boolean := false;
    caller json;
    -- Read first, so that the answer is at least as new.
    seen bigint := (select epoch from access_epoch);
begin
    perform set_config('berth.access', 'system', true);
    if holder is null then
        if token_hash is null then
            select * into token from tokens where id = token_id;
        else
            select * into token from tokens where hash = token_hash;
        end if;
        if not found or not is_live(token) then
            return null;
        end if;
        holder := token.holder_id;
        if cardinality(token.vouched_by) > 0 then
            -- A provider's word counts only while the user's link to it stands.
            select coalesce(array_agg(org_id), '{}'),
                   coalesce(array_agg(org_id) filter (where org_id = any(token.second_factor_for)), '{}')
            into token.vouched_by, token.second_factor_for
            from identities where user_id = holder and org_id = any(token.vouched_by);
        end if;
        outside := cardinality(token.allowed_ips) > 0 and (client <<= any(token.allowed_ips::inet[])) is not true;
        if is_use and not outside and (token.last_used_at > now() - interval '1 minute') is not true then
            update tokens set last_used_at = now(), last_used_ip = host(client)
            where id = (select id from tokens where id = token.id for no key update skip locked);
        end if;
    end if;

    if token.service_account_id is null then
        select to_json(person) into caller from (
            select u.id, u.email as name,
                   -- What the provider gave counts only after a sign-in through it.
                   case when not u.role_from_provider or token.id is null or token.identity_id is not null
                        then u.operator_role end as operator_role,
                   exists (select from factors where user_id = holder) as has_factor,
                   array(
                       select to_json(place) from (
                           select o.id, o.name, o.display_name, o.require_second_factor, o.require_sso, m.role,
                                  case when exists (select from bindings where org_id = o.id)
                                         or exists (select from roles where org_id = o.id)
                                       then roles_as_json(o.id, holder, m.role) end as roles
                           from members m join orgs o on o.id = m.org_id
                           where m.user_id = holder
                       ) place
                   ) as orgs,
                   case when u.operator_role is not null then support_as_json(holder) end as support
            from users u where u.id = holder and u.standing <> 'disabled'
        ) person;
    else
        select to_json(account) into caller from (
            select s.id, s.name, json_build_array(json_build_object(
                       'id', o.id, 'name', o.name, 'display_name', o.display_name, 'role', s.role,
                       'roles', roles_as_json(o.id, holder, s.role)
                   )) as orgs
            from service_accounts s join orgs o on o.id = s.org_id
            where s.id = holder
        ) account;
    end if;
    if caller is null then
        return null;
    end if;
    return json_build_object('epoch', seen, 'caller', caller, 'outside', outside, 'token', case when token.id is not null then
        json_build_object(
            'id', token.id, 'permissions', token.permissions, 'project_id', token.project_id,
            'second_factor', token.second_factor, 'vouched_by', token.vouched_by,
            'second_factor_for', token.second_factor_for, 'confined_to', token.confined_to,
            'confirmed_seconds_ago', extract(epoch from now() - token.confirmed_at)
        ) end);
end $$;

-- These two are functions so that callers who need neither do not pay for starting their queries.
create function roles_as_json(org uuid, subject uuid, own_role text) returns json language plpgsql stable as $$
begin
    return (
        select json_agg(held) from (
            select role, permissions, project_id from bound_roles(org, subject)
            union all
            select name, permissions, null from roles where org_id = org and name = own_role
        ) held
    );
end $$;

create function support_as_json(operator uuid) returns json language plpgsql stable as $$
begin
    return (
        select json_agg(opened) from (
            select o.id, o.name, o.display_name, bool_or(access = 'manage') as manages
            from support_grants g join orgs o on o.id = g.org_id
            where operator_id = operator and state = 'active' and expires_at > now()
            group by o.id
        ) opened
    );
end $$;
