-- Which images may run: the catalog's versions, and the keys that must have signed.

-- Each reference that a catalog image has had. The one in `images` is the current version.
create table image_versions (
    image_id uuid not null references images,
    number integer not null,
    reference text not null,
    created_at timestamptz not null,
    withdrawn_at timestamptz,
    withdrawal_reason text check ((withdrawal_reason is null) = (withdrawn_at is null)),
    primary key (image_id, number),
    unique (image_id, reference)
);

-- The version that an instance has, unless its image is its own. Checking a signature adds a digest to its reference.
create function image_version_of(image text, image_reference text) returns setof image_versions language sql stable as $$
    select v.* from images i join image_versions v on v.image_id = i.id
    where i.name = image and v.reference in (image_reference, split_part(image_reference, '@', 1))
    order by length(v.reference) desc limit 1
$$;

-- An org or a pool that has any runs only images that one of them has signed.
create table signing_keys (
    id uuid primary key,
    org_id uuid references orgs,
    pool_id uuid references pools on delete cascade check ((org_id is null) <> (pool_id is null)),
    holder uuid not null generated always as (coalesce(org_id, pool_id)) stored,
    name text not null,
    public_key text not null,
    fingerprint text not null,
    created_at timestamptz not null,
    constraint signing_keys_name unique (holder, name),
    constraint signing_keys_once unique (holder, fingerprint)
);
create index signing_keys_of_pools on signing_keys (pool_id) where pool_id is not null;
call protect_tenant_table('signing_keys', operators => false);
create policy pools_keys_are_public on signing_keys for select using (pool_id is not null);
create policy operator on signing_keys using (current_access() = 'operator' and pool_id is not null);

-- That a key has signed a digest, as the registry showed it to this org. A launch then needs no call to the registry.
create table verified_images (
    org_id uuid not null references orgs,
    -- With its digest.
    reference text not null,
    key_id uuid not null references signing_keys on delete cascade,
    primary key (org_id, reference, key_id)
);
create index verified_images_by_key on verified_images (key_id);
call protect_tenant_table('verified_images', operators => false);

-- For the trust report.
create index audit_events_of_staff on audit_events (chain_id, written) where action = 'kubernetes.staff_access';
