use berth_lab::eventually;
use sqlx::{Connection, PgConnection};
use tokio::{io::AsyncWriteExt, net::TcpStream};

use crate::server::*;

#[tokio::test]
async fn a_bad_body_is_refused_at_the_field_that_is_wrong() {
    let server = Server::start().await;
    let deep = format!(r#"{{"name": {}}}"#, "[".repeat(100_000));
    let cases: &[(&[u8], &str)] = &[
        (b"", "name"),
        (b"{", "body"),
        (b"[\"vm\", \"h100-1x\"]", "body"),
        (b"null", "body"),
        (b"{\"name\": \"\xff\"}", "body"),
        (b"\xff\xfe{\0}\0", "body"),
        (br#"{"name": "vm", "offering": "h100-1x"} trailing"#, "body"),
        (deep.as_bytes(), "body"),
        (br#"{"name": "vm"}"#, "offering"),
        (br#"{"name": "vm", "name": "vm", "offering": "h100-1x"}"#, "name"),
        (br#"{"name": "vm", "offering": "h100-1x", "gpus": 2}"#, "gpus"),
        (br#"{"name": 7, "offering": "h100-1x"}"#, "name"),
        (br#"{"name": "My VM", "offering": "h100-1x"}"#, "name"),
        (br#"{"name": "inst_01kd9x4m7qf3vbz2n8r5t6w0yc", "offering": "h100-1x"}"#, "name"),
        (br#"{"name": "a\u0000b", "offering": "h100-1x"}"#, "name"),
        (br#"{"name": "vm", "offering": "h100\u0000"}"#, "offering"),
        (br#"{"name": "vm", "offering": "h100-1x", "display_name": "a\u0000b"}"#, "display_name"),
        (br#"{"name": "vm", "offering": "h100-1x", "purchase": "free"}"#, "purchase"),
        (br#"{"name": "vm", "offering": "h100-1x", "ends_at": "tomorrow"}"#, "ends_at"),
        (br#"{"name": "vm", "offering": "h100-1x", "ends_at": "9999-12-31T23:59:59-23:00"}"#, "ends_at"),
    ];
    for (body, field) in cases {
        server.owner.send("POST", INSTANCES, *body).await.expect_invalid(field);
    }
    assert!(server.owner.get(INSTANCES).await.each("id").is_empty());
    let nested = json!({ "tax_rates": [{ "name": "VAT" }] });
    server.operator.put("/v1/admin/billing", nested).await.expect_invalid("tax_rates[0].percent");
}

#[tokio::test]
async fn a_body_is_read_as_editors_save_it_and_its_text_comes_back_as_sent() {
    let server = Server::start().await;
    let title = "<b>研究</b>'; drop table instances; -- \"🚀\"";
    let body = format!(
        "\u{feff}{{\r\n\t\"name\": \"vm\",\r\n\t\"offering\": \"h100-1x\",\r\n\t\"display_name\": {}\r\n}}\r\n",
        json!(title)
    );
    assert_eq!(server.owner.send("POST", INSTANCES, body).await.expect(201)["display_name"], title);
}

#[tokio::test]
async fn an_oversized_body_is_refused() {
    let server = Server::start().await;
    for length in [berth_api::MAX_BODY_BYTES + 1, 8 << 20] {
        server.owner.send("POST", INSTANCES, vec![b' '; length]).await.expect_problem(413, "too_large");
    }
}

#[tokio::test]
async fn bad_parameters_paths_and_methods_get_problem_documents() {
    let server = Server::start().await;
    for (query, field) in [
        ("limit=0", "limit"),
        ("limit=501", "limit"),
        ("limit=many", "limit"),
        ("cursor=%00", "cursor"),
        ("state=sleeping", "state"),
        ("search=%00", "search"),
        ("colour=red", "colour"),
    ] {
        server.owner.get(&format!("{INSTANCES}?{query}")).await.expect_invalid(field);
    }
    server.owner.get("/v1/orgs/acme/usage?from=2027-02-01&to=2027-01-01").await.expect_invalid("to");
    server.owner.get("/v1/orgs/acme/usage?project=defualt").await.expect_invalid("project");
    for name in ["a%00b", "%ff", "UPPER", "inst_nonsense", &"a".repeat(5000)] {
        server.owner.get(&format!("{INSTANCES}/{name}")).await.expect_problem(404, "not_found");
    }
    server.owner.get("/v1/nothing").await.expect_problem(404, "not_found");
    let wrong = server.owner.send("PUT", INSTANCES, "").await.expect_problem(405, "wrong_method");
    assert!(wrong.header("allow").contains("POST"));
}

#[tokio::test]
async fn numbers_and_money_outside_their_limits_are_refused() {
    let server = Server::start().await;
    for limit in [json!(-1), json!(1_000_001), json!(1e30), json!("8"), json!(1.5)] {
        server
            .operator
            .put("/v1/admin/orgs/acme/quotas/gpus", json!({ "limit": limit }))
            .await
            .expect_invalid("limit");
    }
    for amount in [json!(2.5), json!("-1"), json!("1000001"), json!("2,50"), json!("1e3")] {
        let price = json!({ "purchase": "on_demand", "amount": amount, "unit": "gpu_hour" });
        server.operator.post("/v1/admin/offerings/h100-1x/prices", price).await.expect_invalid("amount");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn clients_that_hang_up_in_the_middle_of_an_order_leave_no_transaction_open() {
    let server = Server::start().await;
    let tenant = server.world.tenant("hasty", 8).await.unwrap();
    let url = server.world.database.superuser_url();
    let count = async |condition: &str| {
        let query = format!(
            "select count(*) from pg_stat_activity where datname = current_database() and {condition}"
        );
        let mut connection = PgConnection::connect(&url).await.unwrap();
        sqlx::query_scalar::<_, i64>(sqlx::AssertSqlSafe(query)).fetch_one(&mut connection).await.unwrap()
    };

    // With the org's lock taken, orders stop deep inside their transactions.
    let mut blocker = server.world.services.store.write_as_system("test").await.unwrap();
    blocker.lock_one(tenant.org.id).await.unwrap();
    let mut clients = Vec::new();
    for n in 0..200 {
        let body = order(&format!("vm-{n}")).to_string();
        let request = format!(
            "POST /v1/orgs/hasty/projects/default/instances HTTP/1.1\r\nHost: berth\r\n\
             Authorization: Bearer {}\r\nContent-Length: {}\r\n\r\n{body}",
            tenant.token.expose(),
            body.len()
        );
        let mut client = TcpStream::connect(server.address).await.unwrap();
        client.write_all(request.as_bytes()).await.unwrap();
        clients.push(client);
    }
    let waiting = || async { Ok((count("wait_event = 'advisory'").await >= 4).then_some(())) };
    eventually("orders to reach the lock", waiting).await.unwrap();
    drop(clients);
    drop(blocker);

    // Postgres would end a forgotten transaction after 30 s, and count that as a fatal session.
    let quiet = || async {
        Ok((count("xact_start is not null and pid <> pg_backend_pid()").await == 0).then_some(()))
    };
    eventually("every transaction to end", quiet).await.unwrap();
    assert_eq!(
        count("(select sessions_fatal from pg_stat_database where datname = current_database()) > 0").await,
        0
    );
    server.operator.put("/v1/admin/orgs/hasty/quotas/gpus", json!({ "limit": 16 })).await.expect(200);
    let hasty = server.stranger.with_token(tenant.token.expose());
    hasty.post("/v1/orgs/hasty/projects/default/instances", order("next")).await.expect(201);
    assert_eq!(server.world.breaches().await.unwrap(), [""; 0]);
}
