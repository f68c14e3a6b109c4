-- Accounts, the ledger, agreements and invoices.

create table billing_settings (
    terms jsonb not null default '{}',
    version bigint not null default 1,
    singleton boolean primary key default true check (singleton)
);
insert into billing_settings default values;

create table billing_accounts (
    org_id uuid primary key references orgs,
    kind text not null default 'prepaid' check (kind in ('prepaid', 'invoiced')),
    buyer jsonb not null default '{}',
    purchase_order text,
    terms_days integer not null default 30,
    credit_limit numeric,
    tax_treatment text not null default 'standard' check (tax_treatment in ('standard', 'reverse_charge', 'exempt')),
    hold_drafts boolean not null default false,
    invoiced_until timestamptz not null,
    -- When the org asked for its last invoice.
    ended_at timestamptz,
    version bigint not null default 1
);
call protect_tenant_table('billing_accounts', operators => true);

create function open_billing_account() returns trigger language plpgsql as $$
begin
    insert into billing_accounts (org_id, invoiced_until) values (new.id, date_trunc('month', new.created_at, 'UTC'));
    return null;
end $$;
create trigger opens_account after insert on orgs for each row execute function open_billing_account();

-- Taken in the transaction that makes a document final, so a rollback leaves no gap.
create table invoice_numbers (
    kind text primary key,
    last bigint not null default 0
);
insert into invoice_numbers (kind) values ('invoice'), ('credit_note');

create table invoices (
    id uuid primary key,
    org_id uuid not null references orgs,
    kind text not null references invoice_numbers,
    -- Null for a draft.
    serial bigint,
    number text generated always as (
        case kind when 'invoice' then 'INV-' else 'CN-' end || lpad(serial::text, greatest(6, length(serial::text)), '0')
    ) stored,
    corrects_id uuid references invoices check ((corrects_id is not null) = (kind = 'credit_note')),
    period_start timestamptz not null,
    issued_at timestamptz check ((issued_at is null) = (serial is null)),
    due_at timestamptz check ((due_at is null) = (serial is null)),
    total numeric not null,
    -- A `Statement`, as the API has it.
    content jsonb not null,
    unique (kind, serial)
);
create index invoices_by_org on invoices (org_id, id);
create index invoices_by_corrected on invoices (corrects_id) where corrects_id is not null;
create unique index invoices_one_a_month on invoices (org_id, period_start) where kind = 'invoice';
create trigger final before update or delete on invoices for each row when (old.serial is not null)
    execute function refuse_change();
create trigger kept before truncate on invoices execute function refuse_change();
call protect_tenant_table('invoices', operators => true);
create policy drafts on invoices as restrictive using (serial is not null or current_access() <> 'tenant');

-- What has been billed for a month so far, adjustments included, and a digest of the records that it came from.
create table closed_months (
    org_id uuid not null references orgs,
    month timestamptz not null,
    digest numeric not null,
    lines jsonb not null,
    -- Its subtotal before promotional credit, how much of that such credit covered, and the last one that did.
    charged numeric not null,
    covered numeric not null,
    credit_id uuid,
    primary key (org_id, month)
);
call protect_tenant_table('closed_months', operators => true);

create table ledger_entries (
    id uuid primary key,
    org_id uuid not null references orgs,
    currency text not null,
    kind text not null,
    -- What it records, such as a payment. Each is recorded once.
    source_id uuid not null,
    -- The invoice whose debt it changes, or that promotional credit was spent on.
    invoice_id uuid references invoices,
    credit_id uuid,
    memo text not null,
    posted_at timestamptz not null,
    -- Fixed here, so that none can be added later.
    postings integer not null check (postings >= 2),
    unique (kind, source_id),
    unique (id, org_id)
);
create index ledger_by_org on ledger_entries (org_id, id);
create index ledger_by_time on ledger_entries (posted_at, id);
create index ledger_by_invoice on ledger_entries (invoice_id) where invoice_id is not null;
create index ledger_by_credit on ledger_entries (credit_id) where credit_id is not null;

-- A debit is positive.
create table ledger_postings (
    entry_id uuid not null,
    org_id uuid not null,
    book text not null,
    amount numeric not null check (amount <> 0),
    primary key (entry_id, book),
    foreign key (entry_id, org_id) references ledger_entries (id, org_id)
);
create index postings_by_org on ledger_postings (org_id, book) include (amount);

create function check_entry_balances() returns trigger language plpgsql as $$
declare
    entry uuid := to_jsonb(new) ->> tg_argv[0];
begin
    if (select sum(amount) = 0 and count(*) = (select postings from ledger_entries where id = entry)
        from ledger_postings where entry_id = entry) is not true then
        raise exception 'the ledger entry % does not balance', entry;
    end if;
    return null;
end $$;
create constraint trigger balances after insert on ledger_entries deferrable initially deferred
    for each row execute function check_entry_balances('id');
create constraint trigger balances after insert on ledger_postings deferrable initially deferred
    for each row execute function check_entry_balances('entry_id');
create trigger append_only before update or delete or truncate on ledger_entries execute function refuse_change();
create trigger append_only before update or delete or truncate on ledger_postings execute function refuse_change();
call protect_tenant_table('ledger_entries', operators => true);
call protect_tenant_table('ledger_postings', operators => true);

-- These sums are in PL/pgSQL, which keeps its plans. A function in SQL is planned anew for each statement that calls it.
-- A kept plan must not scan the ledger because it was small once.
create function book_sum(org uuid, of_book text) returns numeric language plpgsql stable set enable_seqscan = off as $$
begin
    return (select coalesce(sum(amount), 0) from ledger_postings where org_id = org and book = of_book);
end $$;

-- What is left to pay of an invoice.
create function invoice_due(invoice uuid) returns numeric language plpgsql stable set enable_seqscan = off as $$
begin
    return (select coalesce(sum(amount), 0) from ledger_entries e join ledger_postings on entry_id = e.id
            where invoice_id = invoice and book = 'receivable');
end $$;

create table credits (
    id uuid primary key,
    org_id uuid not null references orgs,
    amount numeric not null check (amount > 0),
    reason text not null,
    -- A midnight. It covers nothing used from then on.
    expires_at timestamptz not null,
    created_at timestamptz not null
);
create index credits_by_org on credits (org_id, id);
call protect_tenant_table('credits', operators => true);
alter table ledger_entries add foreign key (credit_id) references credits;

create function credit_left(credit uuid) returns numeric language plpgsql stable set enable_seqscan = off as $$
begin
    return (select coalesce(-sum(amount), 0) from ledger_entries e join ledger_postings on entry_id = e.id
            where credit_id = credit and book = 'promotional');
end $$;

-- Negotiated prices and discounts. A null product is every product.
create table deals (
    id uuid primary key,
    org_id uuid not null references orgs,
    product_id uuid,
    purchase text not null check (purchase in ('on_demand', 'spot', 'reserved')),
    unit_price numeric check (unit_price is null or unit_price >= 0 and product_id is not null),
    percent_off numeric check (percent_off between 0 and 100),
    starts_at timestamptz not null,
    ends_at timestamptz check (ends_at >= starts_at),
    check ((unit_price is null) <> (percent_off is null))
);
create index deals_by_org on deals (org_id, id);
call protect_tenant_table('deals', operators => true);

create table commitments (
    id uuid primary key,
    org_id uuid not null references orgs,
    amount numeric not null check (amount > 0),
    starts_at timestamptz not null,
    months integer not null check (months >= 0)
);
create index commitments_by_org on commitments (org_id, id);
call protect_tenant_table('commitments', operators => true);

-- Lines that the operator adds to each month from `starts_at` until `ends_at`.
create table charges (
    id uuid primary key,
    org_id uuid not null references orgs,
    description text not null,
    amount numeric not null,
    starts_at timestamptz not null,
    ends_at timestamptz check (ends_at >= starts_at)
);
create index charges_by_org on charges (org_id, id);
call protect_tenant_table('charges', operators => true);

-- A null org or offering is every one.
create table sla_terms (
    id uuid primary key,
    org_id uuid references orgs,
    offering_id uuid references offerings,
    tiers jsonb not null,
    -- The start of a month.
    starts_at timestamptz not null
);
create trigger append_only before update or delete or truncate on sla_terms execute function refuse_change();
call protect_tenant_table('sla_terms', operators => true);
create policy published on sla_terms for select using (org_id is null);
