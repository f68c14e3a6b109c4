//! SCIM, as `scim2-tester` and directories use it.

use berth_lab::{find_program, or_skip};

use crate::{
    server::*,
    sso::{Federation, assert_refused},
};

const USERS: &str = "/scim/v2/acme/Users";
const GROUPS: &str = "/scim/v2/acme/Groups";

async fn directory_key(server: &Server) -> berth_lab::Answer {
    server.create("roles", json!({ "name": "scim", "permissions": ["directory.manage"] })).await;
    server.create("service-accounts", json!({ "name": "scim", "role": "scim" })).await;
    server.create("service-accounts/scim/keys", json!({ "name": "k" })).await
}

fn patch(op: &str, path: &str, value: Value) -> Value {
    json!({ "schemas": ["urn:ietf:params:scim:api:messages:2.0:PatchOp"], "Operations": [{ "op": op, "path": path, "value": value }] })
}

#[tokio::test]
async fn scim2_tester_reports_no_error() {
    // It is in the same virtual environment as the mail server.
    let Some(neighbour) = or_skip(find_program("aiosmtpd")) else { return };
    let server = Server::without_nodes().await;
    let output = tokio::process::Command::new(neighbour.canonicalize().unwrap().with_file_name("python"))
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/api/scim_check.py"))
        .args([
            &format!("http://{}/scim/v2/acme", server.address),
            directory_key(&server).await.text("token"),
        ])
        .output()
        .await
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let report = String::from_utf8(output.stdout).unwrap();
    let faults: Vec<_> = report
        .lines()
        .filter(|line| !line.starts_with("SUCCESS") && !line.starts_with("COMPLIANT"))
        .collect();
    assert_eq!(faults, [""; 0]);
    for checked in ["User check_replace_attribute", "Group check_replace_attribute"] {
        assert!(report.contains(checked), "{report}");
    }
}

#[tokio::test]
async fn deactivating_a_user_ends_their_access_at_once_and_keeps_them_out() {
    let Some(sso) = Federation::of_acme().await else { return };
    let (server, email) = (&sso.server, "a@acme.example");
    let directory = server.holder(directory_key(server).await);
    let create = async || {
        format!(
            "{USERS}/{}",
            directory.post(USERS, json!({ "userName": "A@acme.example" })).await.expect(201).text("id")
        )
    };
    let (user, colleague) = (create().await, sso.arrive(email, "gpu").await.unwrap());
    colleague.get(INSTANCES).await.expect(200);

    assert_eq!(
        directory.patch(&user, patch("Replace", "active", json!("False"))).await.expect(200)["active"],
        false
    );
    colleague.get(INSTANCES).await.expect(401);
    assert_refused(sso.arrive(email, "gpu").await, "deactivated");
    directory.put(&user, json!({ "userName": "renamed" })).await.expect(200);
    assert_refused(sso.arrive(email, "gpu").await, "deactivated");

    directory.patch(&user, patch("replace", "active", json!(true))).await.expect(200);
    let back = sso.arrive(email, "gpu").await.unwrap();
    colleague.get(INSTANCES).await.expect(401);
    directory.delete(&user).await.expect(204);
    back.get(INSTANCES).await.expect(401);
    assert_refused(sso.arrive(email, "gpu").await, "deactivated");
    create().await;
    sso.arrive(email, "gpu").await.unwrap();
    assert_eq!(server.events("action=member.deactivate").await.each("target_name"), [email, email]);
}

#[tokio::test]
async fn a_directorys_group_gives_its_roles_to_members_however_they_came() {
    let server = Server::without_nodes().await;
    let (directory, member) = (server.holder(directory_key(&server).await), server.member("none").await);
    let user = json!({ "userName": "n", "emails": [{ "value": "None@example.com", "primary": true }], "password": "dropped" });
    let user = directory.post(USERS, user).await.expect(201);
    assert!(user["password"].is_null());
    let group = directory
        .post(GROUPS, json!({ "displayName": "GPU Users!", "members": [{ "value": user["id"] }] }))
        .await
        .expect(201);
    server.create("bindings", json!({ "group": "gpu-users", "role": "viewer" })).await;
    member.get(INSTANCES).await.expect(200);
    server
        .owner
        .put(&format!("{ORG}/groups/gpu-users/members/{}", id_of(&server.owner).await), json!({}))
        .await
        .expect_problem(409, "managed");

    directory
        .patch(
            &format!("{GROUPS}/{}", group.text("id")),
            patch("Remove", "members", json!([{ "value": user["id"] }])),
        )
        .await
        .expect(200);
    member.get(INSTANCES).await.expect(403);
    directory.delete(&format!("{USERS}/{}", user.text("id"))).await.expect(204);
    member.get(ORG).await.expect(404);
}

#[tokio::test]
async fn a_directory_is_its_orgs_alone_and_is_refused_in_its_own_terms() {
    let server = Server::without_nodes().await;
    let (directory, other) = (server.holder(directory_key(&server).await), server.other_owner().await);
    let owner = directory.post(USERS, json!({ "userName": "owner@acme.example" })).await.expect(201);
    directory.post(USERS, json!({ "userName": "b" })).await.expect(201);
    let path = format!("{USERS}/{}", owner.text("id"));
    for (caller, status) in [
        (&server.stranger, 401),
        (&server.member("admin").await, 403),
        (&other, 404),
        (&server.operator, 404),
    ] {
        assert_eq!(caller.get(&path).await.expect(status)["status"], status.to_string());
    }
    other.get(&path.replace("acme", "other")).await.expect(404);
    other
        .post("/scim/v2/other/Groups", json!({ "displayName": "g", "members": [{ "value": owner["id"] }] }))
        .await
        .expect(400);
    directory.get(INSTANCES).await.expect(403);

    assert!(
        directory
            .patch(&path, patch("replace", "active", json!(false)))
            .await
            .expect(409)
            .text("detail")
            .contains("needs an owner")
    );
    assert_eq!(directory.post(USERS, json!({ "userName": "B" })).await.expect(409)["scimType"], "uniqueness");
    assert_eq!(
        directory.post(USERS, json!({ "userName": "a\0" })).await.expect(400)["scimType"],
        "invalidValue"
    );
    assert_eq!(
        directory.get(&format!("{USERS}?filter=title+pr")).await.expect(400)["scimType"],
        "invalidFilter"
    );
    assert_eq!(directory.get(&format!("{USERS}?filter=userName+eq+%22B%22")).await["totalResults"], 1);
    let page = directory.get(&format!("{USERS}?startIndex=2&count=1")).await;
    assert_eq!((&page["totalResults"], &page["Resources"][0]["userName"]), (&json!(2), &json!("b")));
}
