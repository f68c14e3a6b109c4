//! Row-level security, tried with queries that leave out the filter which services always have.

use berth_kernel::{Permission, Scope, Tx};
use serde_json::json;
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};

use crate::shop::*;

/// Tables with an `org_id` that admission must read across orgs.
const FLEET_TABLES: [&str; 5] = ["claims", "gpu_use", "partitions", "promises", "waiting"];

/// A row for each table that the services would take a provider, a directory or a month to fill.
const ONE_OF_EACH: &str = "
    insert into roles select ORG, ORG, 'r', 'r', '{}';
    insert into groups select ORG, ORG, 'g', 'g', 'directory';
    insert into group_members select ORG, ORG, user_id from members where org_id = ORG;
    insert into bindings (id, org_id, group_id, role) select ORG, ORG, ORG, 'viewer';
    insert into directory_users (id, org_id, user_name, active, attributes) select ORG, ORG, 'u', true, '{}';
    insert into directory_group_members select ORG, ORG, ORG;
    insert into providers select ORG, ORG, 'p', 'i', 'c', '', '{}', 'groups', false, null, '{}';
    insert into identities select ORG, ORG, ORG, 'i', 's', null, user_id, false from members where org_id = ORG;
    insert into domains select ORG, ORG, 'victim.example', 'c';
    insert into trusts select ORG, ORG, id, 't', 'i', 'a', 's', '{}' from service_accounts;
    insert into support_grants select ORG, ORG, id, email, 'r', 'read', 1, 'requested', now(), now() from users limit 1;
    insert into downtime (org_id, project_id, instance_id, cause, counts_against_sla, started_at)
        select ORG, project_id, id, 'failure', true, now() from instances where org_id = ORG;
    insert into policies select ORG, '{}', '{}', '{}', null, null, '{}', false;
    insert into job_logs select id, ORG, project_id, 'done' from instances where org_id = ORG;
    insert into invoices (id, org_id, kind, serial, period_start, issued_at, due_at, total, content)
        select ORG, ORG, 'invoice', 1, now(), now(), now(), 0, '{}';
    insert into closed_months select ORG, now(), 0, '[]', 0, 0;
    insert into ledger_entries select ORG, ORG, 'USD', 'payment', ORG, null, null, '', now(), 2;
    insert into ledger_postings values (ORG, ORG, 'bank', 1), (ORG, ORG, 'prepaid', -1);
    insert into credits select ORG, ORG, 1, 'r', now(), now();
    insert into deals select ORG, ORG, null, 'spot', null, 1, now();
    insert into commitments select ORG, ORG, 1, now(), 1;
    insert into charges select ORG, ORG, 'd', 1, now();
    insert into sla_terms select ORG, ORG, null, '[]', now();
    insert into payment_profiles select ORG;
    insert into payments (id, org_id, kind, amount, description, created_at) select ORG, ORG, 'top_up', 1, 'd', now();
    insert into refunds select ORG, ORG, ORG, 1, 'pending', 'r', null, null, now();
    insert into disputes select ORG, ORG, ORG, 1, 'open', 'r', 'r', now();
    insert into budgets select ORG, ORG, null, 1, '{}', false;
    insert into standings select ORG;
    insert into outlooks select ORG, '{}';
    insert into closings select ORG, 'waiting', now(), '2100-01-01', true;
    insert into destroyed select ORG, ORG, 'secret', 'p', 'n', null, now();
    insert into webhooks select ORG, ORG, 'w', 'u', '{}', false, null, ORG, 'a', '', null, null, 0, 0, null, now();
    insert into webhook_deliveries select ORG, ORG, ORG, 't', '{}';
    insert into reservation_limits select ORG, '{}';
    insert into reservations (id, org_id, name, project_id, offering_id, region_id, count, quantity, starts_at, ends_at,
                              stated_starts_at, stated_ends_at, allow_spot, up_front, fee_percent, booked_by, created_at)
        select ORG, ORG, 'r', project_id, offering_id, region_id, 1, 1, '2100-01-01', '2101-01-01', '', '', false, false, 0, 'u', now()
        from instances where org_id = ORG;
    insert into reserved_periods select ORG, ORG, '2100-01-01', '2101-01-01', 1, 1, '2100-01-01';
    insert into shortfalls select ORG, ORG, ORG, 1, true, '2100-01-01';
    insert into quotes select ORG, ORG, false, id, 1, now(), now(), now(), now(), false, '{}' from prices limit 1;
    insert into training_clusters (id, org_id, project_id, name, kind, nodes, state, state_since, seed, created_at)
        select ORG, ORG, project_id, 'c', 'slurm', 1, 'stopped', now(), '', now() from instances where org_id = ORG;
    insert into cluster_members select ORG, ORG, project_id, ORG, 'c' from training_clusters;
    insert into slurm_logins select ORG, project_id, ORG, 'u', 2000, 'user' from training_clusters;
    insert into slurm_readings select ORG, ORG, project_id from training_clusters;
    insert into slurm_jobs select ORG, ORG, project_id, 1, 0, 0, 1, 1, 'u', 'a' from training_clusters;
    insert into tenant_spaces select ORG, ORG, project_id, 'lab' from training_clusters;
    insert into signing_keys (id, org_id, name, public_key, fingerprint, created_at) select ORG, ORG, 'k', '', '', now();
    insert into verified_images select ORG, 'r', ORG;
    insert into quota_requests select ORG, ORG, 'gpus', 9, 'r', 'u', ORG, 'open', null, null, now()";

async fn count(connection: &mut PgConnection, from: &str) -> i64 {
    sqlx::query_scalar(AssertSqlSafe(format!("select count(*) from {from}")))
        .fetch_one(connection)
        .await
        .unwrap()
}

async fn tenant_tables(tx: &mut Tx) -> Vec<String> {
    let query = "select table_name::text from information_schema.columns where column_name = 'org_id' and table_schema = 'public'";
    let tables: Vec<String> = sqlx::query_scalar(query).fetch_all(tx.conn()).await.unwrap();
    tables.into_iter().filter(|table| !FLEET_TABLES.contains(&table.as_str())).collect()
}

/// One of each thing that a project's instances work with.
async fn furnish(shop: &Shop) {
    let (compute, owner, org) = (&shop.services.compute, &shop.tenant.owner, shop.tenant.at());
    shop.make_volume("data", 10).await;
    shop.set_secret("token", json!({ "value": "s3cret" })).await.unwrap();
    shop.save_template(json!({ "name": "usual", "offering": "h100-1x" })).await.unwrap();
    shop.run_with(json!({ "name": "vm", "offering": "h100-1x", "volumes": ["data"] })).await;
    compute.set_port(owner, &shop.path("vm"), &name("web"), request(json!({ "port": 80 }))).await.unwrap();
    shop.new_project("peer").await;
    compute
        .create_network_rule(owner, &org, request(json!({ "from": "peer", "to": "default" })))
        .await
        .unwrap();
}

const PROJECT_TABLES: [&str; 5] = ["volumes", "attachments", "secrets", "templates", "ports"];

#[tokio::test]
async fn a_member_of_one_project_reaches_no_rows_of_another_and_is_held_to_the_whole_orgs_storage_quota() {
    let world = world(1).await;
    let shop = Shop::open(&world, "acme", 8).await;
    furnish(&shop).await;
    let outsider = shop.member(&world, "member", Some("peer")).await;
    let org = shop.tenant.at();
    let mut tx = world
        .services
        .store
        .read(&outsider.tenant.owner, Permission::InstanceRead, Scope::Org(&org))
        .await
        .unwrap();
    for table in PROJECT_TABLES {
        assert_eq!(count(tx.conn(), table).await, 0, "{table}");
    }
    assert!(
        outsider.volume("data").await.is_err() && outsider.create_volume(sized("mine", 1)).await.is_err()
    );

    shop.set_quota(&world, "storage_gib", 15).await;
    let peer = Shop { project: "peer", ..outsider };
    assert_refused(peer.create_volume(sized("mine", 6)).await, "quota is 15, with 10 in use");
    peer.create_volume(sized("mine", 5)).await.unwrap();
}

#[tokio::test]
async fn no_query_reaches_another_orgs_rows() {
    let world = world(1).await;
    let (victim, other) = (Shop::open(&world, "victim", 8).await, Shop::open(&world, "other", 8).await);
    let (iam, owner, org) = (&world.services.iam, &victim.tenant.owner, victim.tenant.at());
    furnish(&victim).await;
    iam.create_invitation(owner, &org, request(json!({ "email": "a@example.com", "role": "viewer" })))
        .await
        .unwrap();
    let account = iam
        .create_service_account(owner, &org, request(json!({ "name": "ci", "role": "viewer" })))
        .await
        .unwrap();
    iam.create_key(owner, &org, &account.id.into(), request(json!({ "name": "key" }))).await.unwrap();

    let (store, id) = (&world.services.store, victim.tenant.org.id.uuid());
    let mut root = PgConnection::connect(&world.database.superuser_url()).await.unwrap();
    root.execute(AssertSqlSafe(ONE_OF_EACH.replace("ORG", &format!("'{id}'::uuid")))).await.unwrap();
    let mut system = store.read_as_system("test").await.unwrap();
    let mut intruder = store
        .write(&other.tenant.owner, Permission::OrgUpdate, Scope::Org(&other.tenant.at()))
        .await
        .unwrap();
    let mut bare = PgConnection::connect(&world.database.url()).await.unwrap();
    let mut sources: Vec<_> = tenant_tables(&mut system)
        .await
        .iter()
        .map(|table| format!("{table} where org_id = '{id}'"))
        .collect();
    sources.extend([
        format!("orgs where id = '{id}'"),
        format!("audit_events where chain_id = '{id}'"),
        "users where email = 'owner@victim.example'".to_owned(),
    ]);
    for rows in sources {
        assert!(count(system.conn(), &rows).await > 0, "this test should put something in {rows}");
        assert_eq!((count(intruder.conn(), &rows).await, count(&mut bare, &rows).await), (0, 0), "{rows}");
    }

    let forged = sqlx::query("insert into quotas (org_id, resource, amount) values ($1, 'x', 1)").bind(id);
    assert!(forged.execute(intruder.conn()).await.unwrap_err().to_string().contains("row-level security"));
}

#[tokio::test]
async fn an_operators_transaction_sees_bills_but_no_workloads_or_credentials() {
    let world = world(1).await;
    furnish(&Shop::open(&world, "acme", 8).await).await;
    let mut tx =
        world.services.store.read(&world.operator, Permission::OrgRead, Scope::Installation).await.unwrap();
    for (rows, expected) in [
        ("orders", 2),
        ("usage_intervals", 2),
        ("network_rules", 0),
        ("instances", 0),
        ("tokens", 0),
        ("audit_events where action like 'instance.%'", 0),
    ]
    .into_iter()
    .chain(PROJECT_TABLES.map(|table| (table, 0)))
    {
        assert_eq!(count(tx.conn(), rows).await, expected, "{rows}");
    }
}

#[tokio::test]
async fn a_role_that_bypasses_row_level_security_is_refused() {
    let database = berth_lab::TestDatabase::create().await;
    assert!(
        berth_kernel::migrate(&database.superuser_url()).await.unwrap_err().to_string().contains("superuser")
    );
}
