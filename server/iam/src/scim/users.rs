//! SCIM's users.

use berth_kernel::{Error, Event, OnConstraint, Result, Tx, WriteTx, check_count};
use berth_types::{DirectoryUserId, Email};
use serde_json::{Value, json};

use super::{Document, Window, directory, filter::Terms, id_of};

const MAX_USERS: i64 = 50_000;

pub(super) async fn search(tx: &mut Tx, terms: &Terms, window: Window) -> Result<(i64, Vec<Document>)> {
    let [id, user_name, external_id, email] = terms.of(["id", "userName", "externalId", "emails"])?;
    let found = sqlx::query!(
        r#"with found as (
               select id, attributes from directory_users
               where org_id = $1 and not deleted and ($2::uuid is null or id = $2)
                 and ($3::text is null or lower(user_name) = lower($3)) and ($4::text is null or external_id = $4)
                 and ($5::text is null or lower(email) = lower($5))
           )
           select total as "total!", page.id as "id?: DirectoryUserId", attributes as "attributes?"
           from (select count(*) as total from found) counted
           left join (select * from found order by id offset $6 limit $7) page on true order by page.id"#,
        tx.org()?.uuid(),
        id.map(|id| id.parse().map(DirectoryUserId::uuid).unwrap_or_default()),
        user_name,
        external_id,
        email,
        window.offset,
        window.limit,
    );
    let rows = found.fetch_all(tx.conn()).await?;
    let total = rows.first().map_or(0, |row| row.total);
    let documents =
        rows.into_iter().filter_map(|row| row.id.zip(row.attributes)).map(|(id, mut document)| {
            document["id"] = json!(id);
            document
        });
    Ok((total, documents.collect()))
}

/// The primary one, or else the first, or else the user name if that is an address.
fn address(user: &Document) -> Option<&str> {
    let emails = user["emails"].as_array().map(Vec::as_slice).unwrap_or_default();
    let chosen =
        emails.iter().find(|email| email["primary"] == true).or(emails.first()).map(|email| &email["value"]);
    chosen.and_then(Value::as_str).or(user["userName"].as_str().filter(|name| name.parse::<Email>().is_ok()))
}

pub(super) async fn save(
    tx: &mut WriteTx,
    before: Option<&Document>,
    user: Document,
) -> Result<(String, Event)> {
    let (org, name) = (tx.org()?.uuid(), user["userName"].as_str().unwrap_or_default());
    let id = before.map_or_else(|| Ok(DirectoryUserId::generate()), id_of)?;
    if before.is_none() {
        let count = sqlx::query_scalar!(
            "select count(*) from directory_users where org_id = $1 and not deleted",
            org
        );
        check_count(count.fetch_one(tx.conn()).await?, MAX_USERS, "users in a directory")?;
    }
    // Without `active`, a user stays as they were. A new entry supersedes a deleted one of its name.
    let active = sqlx::query_scalar!(
        "with superseded as (delete from directory_users where org_id = $2 and deleted and lower(user_name) = lower($3))
         insert into directory_users (id, org_id, user_name, external_id, email, active, attributes)
         values ($1, $2, $3, $4, $5, coalesce($6, true), $7)
         on conflict (id) do update
         set user_name = $3, external_id = $4, email = $5, active = coalesce($6, directory_users.active), attributes = $7
         returning active",
        id.uuid(),
        org,
        name,
        user["externalId"].as_str(),
        address(&user),
        user["active"].as_bool(),
        user,
    )
    .fetch_one(tx.conn())
    .await
    .on_constraint("directory_users_name", || Error::taken("uniqueness", "Another user has this userName."))?;
    directory::enforce(tx, id).await?;

    // Their values are personal.
    let differs =
        |attribute: &&str| before.map_or(&Value::Null, |before| &before[attribute]) != &user[attribute];
    let changed: Vec<_> =
        super::Kind::User.attributes().iter().map(|attribute| attribute.0).filter(differs).collect();
    let action = if before.is_some() { "directory.update_user" } else { "directory.create_user" };
    Ok((
        id.to_string(),
        Event::about_person(action, id, name).detail(json!({ "active": active, "changed": changed })),
    ))
}

pub(super) async fn delete(tx: &mut WriteTx, user: &Document) -> Result<Event> {
    let id: DirectoryUserId = id_of(user)?;
    sqlx::query!(
        "with ungrouped as (delete from directory_group_members where directory_user_id = $1)
         update directory_users set deleted = true, active = false, attributes = '{}' where id = $1",
        id.uuid()
    )
    .execute(tx.conn())
    .await?;
    directory::enforce(tx, id).await?;
    Ok(Event::about_person("directory.delete_user", id, user["userName"].as_str().unwrap_or_default()))
}
