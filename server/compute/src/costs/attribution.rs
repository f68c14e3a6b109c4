//! Whose each charge is: the labels, the place and the orders behind a period's resources.

use std::collections::HashMap;

use berth_billing::load::Selection;
use berth_kernel::{Error, Result, Tx};
use berth_types::{Name, Ref};
use sqlx::types::Json;
use time::OffsetDateTime;
use uuid::Uuid;

use super::Labels;

const MAX_RESOURCES: usize = 250_000;

#[derive(Default)]
pub(super) struct Owner {
    pub(super) labels: Labels,
    pub(super) region: Option<(String, String)>,
    /// Oldest first.
    orders: Vec<(OffsetDateTime, String)>,
}

impl Owner {
    /// An instance can be ordered again only once its meter has stopped, so a charge is its latest order's.
    pub(super) fn person(&self, at: OffsetDateTime) -> Option<&str> {
        let placed = self.orders.partition_point(|order| order.0 <= at);
        self.orders.get(placed.saturating_sub(1)).map(|order| order.1.as_str())
    }
}

/// A home disk is its instance's. An operator can read no instance, and so gets no labels.
pub(super) async fn owners(tx: &mut Tx, selection: &Selection<'_>) -> Result<HashMap<Uuid, Owner>> {
    let rows = sqlx::query!(
        r#"with used as (
               select distinct resource_id from usage_intervals u join projects p on p.id = project_id
               where u.org_id = $1 and started_at < $3
                 and (ended_at is null or ended_at > $2 and started_at >= date_trunc('month', $2, 'UTC'))
                 and ($4::uuid is null or p.id = $4) and ($5::text is null or p.name = $5)
                 and (cardinality($7::uuid[]) = 0 or resource_id = any($7))
               limit $6
           ), owned as (
               select resource_id, coalesce(home_of, resource_id) as owner from used left join volumes v on v.id = resource_id
           ), ordered as (
               select resource_id, owner, (array_agg(region_id order by o.id desc))[1] as region_id,
                      array_remove(array_agg(coalesce(o.starts_at, o.created_at) order by o.created_at, o.id), null) as times,
                      array_remove(array_agg(ordered_by order by o.created_at, o.id), null) as people
               from owned left join orders o on o.org_id = $1 and coalesce(instance_id, volume_id, o.reservation_id) = owner
                    and (kind in ('create_volume', 'create_snapshot') or volume_id is null and state = 'fulfilled')
               group by resource_id, owner
           )
           select resource_id as "id!", times as "times!", people as "people!", labels as "labels?: Json<Labels>",
                  r.name as "region?", r.display_name as "region_name?"
           from ordered left join instances i on i.id = owner and i.org_id = $1 left join regions r on r.id = ordered.region_id"#,
        tx.org()?.uuid(),
        selection.from,
        selection.to,
        selection.project.and_then(Ref::uuid),
        selection.project.and_then(Ref::name),
        MAX_RESOURCES as i64 + 1,
        selection.resources,
    )
    .map(|row| {
        let (labels, orders) = (row.labels.unwrap_or_default().0, row.times.into_iter().zip(row.people).collect());
        (row.id, Owner { labels, region: row.region.zip(row.region_name), orders })
    });
    let rows = rows.fetch_all(tx.conn()).await?;
    if rows.len() > MAX_RESOURCES {
        let detail = format!(
            "A report covers at most {MAX_RESOURCES} instances and volumes. Choose a shorter period, or one project."
        );
        return Err(Error::invalid("from", detail));
    }
    Ok(rows.into_iter().collect())
}

/// Of the instances that existed in the period, in order.
pub(super) async fn label_keys(tx: &mut Tx, selection: &Selection<'_>, most: usize) -> Result<Vec<Name>> {
    let keys = sqlx::query_scalar!(
        r#"select distinct key collate "C" as "key!: Name"
           from instances i join projects p on p.id = project_id, jsonb_object_keys(labels) key
           where i.org_id = $1 and labels <> '{}' and i.created_at <= $3 and (i.deleted_at > $2) is not false
             and ($4::uuid is null or p.id = $4) and ($5::text is null or p.name = $5)
           order by 1 limit $6"#,
        tx.org()?.uuid(),
        selection.from,
        selection.to,
        selection.project.and_then(Ref::uuid),
        selection.project.and_then(Ref::name),
        most as i64,
    );
    Ok(keys.fetch_all(tx.conn()).await?)
}
