//! Groups of members. Joining one gives all that is bound to it.

use berth_kernel::{Ctx, Error, Event, Exempt, OnConstraint, Paging, Result, Tx, WriteTx, check_count};
use berth_types::{GroupId, Name, Note, OrgId, Ref, UserId};
use berth_wire::{
    Page, PageQuery,
    access::{CreateBinding, CreateGroup, Group, GroupSource},
    iam::{Member, Retitle},
};
use serde_json::json;

use super::{bindings, check_holds, members, reasons};
use crate::Iam;

const MAX_GROUPS: i64 = 2000;

macro_rules! select_groups {
    ($rest:literal $(, $arg:expr)*) => {
        sqlx::query_as!(
            Group,
            r#"select id, name, display_name, source as "source: _", external_name, version,
                      (select count(*) from group_people join members using (org_id, user_id) where group_id = g.id) as "members!",
                      array(select distinct role from bindings where org_id = $1 and subject_id = g.id order by 1) as "roles!"
               from groups g where org_id = $1 "# + $rest $(, $arg)*
        )
    };
}

pub(super) async fn find(tx: &mut Tx, group: &Ref<GroupId>) -> Result<Group> {
    let found = select_groups!("and (id = $2 or name = $3)", tx.org()?.uuid(), group.uuid(), group.name());
    found.fetch_optional(tx.conn()).await?.ok_or(Error::NotFound("group"))
}

pub(crate) async fn insert(
    tx: &mut WriteTx,
    id: GroupId,
    (name, display_name): (&str, &str),
    source: GroupSource,
    external_name: Option<&str>,
) -> Result<()> {
    let org = tx.org()?.uuid();
    let count = sqlx::query_scalar!("select count(*) from groups where org_id = $1", org);
    check_count(count.fetch_one(tx.conn()).await?, MAX_GROUPS, "groups in an org")?;
    sqlx::query!(
        "insert into groups (id, org_id, name, display_name, source, external_name) values ($1, $2, $3, $4, $5, $6)",
        id.uuid(),
        org,
        name,
        display_name,
        source.as_str(),
        external_name,
    )
    .execute(tx.conn())
    .await
    .on_name_taken("groups_name", "group", name)?;
    Ok(())
}

async fn find_manual(tx: &mut Tx, group: &Ref<GroupId>) -> Result<Group> {
    let group = find(tx, group).await?;
    if group.source != GroupSource::Manual {
        return Err(Error::conflict(
            "managed",
            format!("The org's {} decides who is in this group. Change it there.", group.source),
        ));
    }
    Ok(group)
}

impl Iam {
    pub async fn groups(&self, ctx: &Ctx, org: &Ref<OrgId>, page: &PageQuery) -> Result<Page<Group>> {
        let mut tx = self.read_access(ctx, org).await?;
        let paging = Paging::<Name>::new(page)?;
        let groups = select_groups!(
            "and name > $2 order by name limit $3",
            tx.org()?.uuid(),
            paging.after_name(),
            paging.fetch()
        );
        Ok(paging.page(groups.fetch_all(tx.conn()).await?, |group| group.name.clone()))
    }

    pub async fn group(&self, ctx: &Ctx, org: &Ref<OrgId>, group: &Ref<GroupId>) -> Result<Group> {
        find(&mut self.read_access(ctx, org).await?, group).await
    }

    pub async fn create_group(&self, ctx: &Ctx, org: &Ref<OrgId>, request: CreateGroup) -> Result<Group> {
        let mut tx = self.write_granting(ctx, org).await?;
        let (id, claim) = (GroupId::generate(), request.provider_group.as_ref().map(Note::as_str));
        let source = if claim.is_some() { GroupSource::Provider } else { GroupSource::Manual };
        insert(
            &mut tx,
            id,
            (request.name.as_str(), request.name.or_titled(&request.display_name)),
            source,
            claim,
        )
        .await?;
        let recorded =
            tx.record(Event::new("group.create", id, &request.name).detail(json!(request))).await?;
        if let Some(role) = request.role {
            let binding = CreateBinding {
                member: None,
                group: Some(id.into()),
                service_account: None,
                role,
                project: None,
            };
            let (_, bound) = bindings::insert(&mut tx, &binding).await?;
            tx.record(bound).await?;
        }
        let group = find(&mut tx, &id.into()).await?;
        tx.commit(recorded, group).await
    }

    pub async fn update_group(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        group: &Ref<GroupId>,
        request: Retitle,
    ) -> Result<Group> {
        let mut tx = self.write_access(ctx, org).await?;
        let before = find(&mut tx, group).await?;
        tx.check_version(before.version)?;
        if before.source == GroupSource::Directory {
            return Err(Error::conflict("managed", "The org's directory names this group. Change it there."));
        }
        let display_name = request.display_name.as_str();
        sqlx::query!(
            "update groups set display_name = $2, version = version + 1 where id = $1",
            before.id.uuid(),
            display_name
        )
        .execute(tx.conn())
        .await?;
        let detail = json!({ "display_name": display_name, "previous_display_name": before.display_name });
        let group = find(&mut tx, group).await?;
        tx.commit(Event::new("group.update", group.id, &group.name).detail(detail), group).await
    }

    /// Its bindings go with it.
    pub async fn delete_group(&self, ctx: &Ctx, org: &Ref<OrgId>, group: &Ref<GroupId>) -> Result<()> {
        let mut tx = self.write_access(ctx, org).await?;
        let group = find(&mut tx, group).await?;
        tx.check_version(group.version)?;
        sqlx::query!("delete from groups where id = $1", group.id.uuid()).execute(tx.conn()).await?;
        tx.commit(
            Event::new("group.delete", group.id, group.name).detail(json!({ "roles": group.roles })),
            (),
        )
        .await
    }

    pub async fn group_members(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        group: &Ref<GroupId>,
        page: &PageQuery,
    ) -> Result<Page<Member>> {
        let mut tx = self.read_access(ctx, org).await?;
        let group = find(&mut tx, group).await?;
        members::list(&mut tx, Some(group.id), page).await
    }

    pub async fn add_to_group(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        group: &Ref<GroupId>,
        user: UserId,
    ) -> Result<Member> {
        let mut tx = self.write_granting(ctx, org).await?;
        let group = find_manual(&mut tx, group).await?;
        let (gained, _) =
            (reasons::holdings(&mut tx, group.id.uuid(), None).await?, members::find(&mut tx, user).await?);
        check_holds(&tx, &gained)?;
        let added = sqlx::query!(
            "insert into group_members values ($1, $2, $3) on conflict do nothing",
            tx.org()?.uuid(),
            group.id.uuid(),
            user.uuid()
        );
        let added = added.execute(tx.conn()).await?.rows_affected() == 1;
        let member = members::find(&mut tx, user).await?;
        if !added {
            return tx.commit(Exempt::NoChange, member).await;
        }
        tx.commit(
            Event::about_person("group.add_member", user, &member.email)
                .detail(json!({ "group": group.name })),
            member,
        )
        .await
    }

    pub async fn remove_from_group(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        group: &Ref<GroupId>,
        user: UserId,
    ) -> Result<()> {
        let mut tx = self.write_access(ctx, org).await?;
        let (group, member) = (find_manual(&mut tx, group).await?, members::find(&mut tx, user).await?);
        let removed = sqlx::query!(
            "delete from group_members where group_id = $1 and user_id = $2",
            group.id.uuid(),
            user.uuid()
        );
        if removed.execute(tx.conn()).await?.rows_affected() == 0 {
            return Err(Error::NotFound("member"));
        }
        tx.commit(
            Event::about_person("group.remove_member", user, member.email)
                .detail(json!({ "group": group.name })),
            (),
        )
        .await
    }
}
