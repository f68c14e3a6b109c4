//! An advisory's nodes, and the fleet by version.

use std::collections::{BTreeMap, HashMap};

use berth_csaf::{Flaw, Found, Software};
use berth_fleet::nodes::NodeKey;
use berth_kernel::{Ctx, Error, Paging, Result, Tx};
use berth_types::{AdvisoryId, AdvisoryVerdict, Component, NodeId, NodeName, Ref, Version};
use berth_wire::{
    Page, PageQuery,
    advisories::{
        AdvisoryNode, AdvisoryNodeFilter, ExposureCounts, FlawVerdict, VersionCount, VersionFilter,
    },
};
use sqlx::types::Json;

use crate::{Advisories, find};

async fn nodes(
    tx: &mut Tx,
    advisory: AdvisoryId,
    verdict: Option<AdvisoryVerdict>,
    after: &str,
    limit: i64,
) -> Result<Vec<AdvisoryNode>> {
    let query = sqlx::query_as!(
        AdvisoryNode,
        r#"select n.id, n.name, p.name as pool, n.simulated, verdict as "verdict: _", reason, judged,
                  component as "component: _", installed_version, fixed_version, cves
           from verdicts v
           join node_stacks s on s.stack_id = v.stack_id and s.until_step is null
           join nodes n on n.id = s.node_id
           join pools p on p.id = n.pool_id
           where advisory_id = $1 and v.until_step is null and ($2::text is null or verdict = $2) and n.name > $3
           order by n.name limit $4"#,
        advisory.uuid(),
        verdict.map(AdvisoryVerdict::as_str),
        after,
        limit,
    );
    Ok(query.fetch_all(tx.conn()).await?)
}

impl Advisories {
    pub async fn nodes(
        &self,
        ctx: &Ctx,
        advisory: &Ref<AdvisoryId>,
        filter: &AdvisoryNodeFilter,
        page: &PageQuery,
    ) -> Result<Page<AdvisoryNode>> {
        let mut tx = self.read(ctx).await?;
        let (advisory, paging) = (find(&mut tx, advisory).await?, Paging::<NodeName>::new(page)?);
        let nodes = nodes(&mut tx, advisory.id, filter.verdict, paging.after_name(), paging.fetch()).await?;
        Ok(paging.page(nodes, |node| node.name.clone()))
    }

    pub async fn flaws(
        &self,
        ctx: &Ctx,
        advisory: &Ref<AdvisoryId>,
        node: &Ref<NodeId>,
    ) -> Result<Vec<FlawVerdict>> {
        let mut tx = self.read(ctx).await?;
        let (advisory, node) = (find(&mut tx, advisory).await?, NodeKey::find(&mut tx, node).await?);
        let row = sqlx::query!(
            r#"select flaws as "flaws: Json<Vec<Flaw>>", software as "software: Json<Software>"
               from advisories a, node_stacks join stacks s on s.id = stack_id
               where a.id = $1 and node_id = $2 and until_step is null"#,
            advisory.id.uuid(),
            node.id.uuid(),
        );
        let row = row.fetch_optional(tx.conn()).await?.ok_or(Error::NotFound("reporting node"))?;
        let assessment = berth_csaf::judge(&row.flaws, &row.software);
        let verdicts = assessment.by_flaw().map(|finding| FlawVerdict {
            cve: finding.flaw.id.clone(),
            severity: finding.flaw.severity,
            verdict: finding.verdict(),
            reason: finding.to_string(),
            component: finding.component,
            fixed_version: finding.fixed.map(Version::to_string),
        });
        Ok(verdicts.collect())
    }

    /// By part, and then from the oldest version to the newest.
    pub async fn versions(&self, ctx: &Ctx, filter: &VersionFilter) -> Result<Vec<VersionCount>> {
        let mut tx = self.read(ctx).await?;
        let advisory = match &filter.advisory {
            Some(advisory) => {
                Some(find(&mut tx, advisory).await.map_err(|error| error.in_field("advisory"))?.id)
            }
            None => None,
        };
        let verdicts = sqlx::query!(
            r#"select distinct stack_id, key as "component!: Component", value as "verdict!: AdvisoryVerdict"
               from verdicts, jsonb_each_text(parts) where until_step is null and ($1::uuid is null or advisory_id = $1)"#,
            advisory.map(AdvisoryId::uuid),
        );
        let mut worst = HashMap::new();
        for row in verdicts.fetch_all(tx.conn()).await? {
            let verdict = worst.entry((row.stack_id, row.component)).or_insert(row.verdict);
            *verdict = row.verdict.max(*verdict);
        }
        let mut counts = BTreeMap::<_, ExposureCounts>::new();
        for stack in crate::stacks::in_use(&mut tx).await? {
            for &component in Component::ALL {
                let verdict = worst.get(&(stack.id, component));
                let text = match stack.software.found(component) {
                    _ if advisory.is_some() && verdict.is_none() => continue,
                    Found::Absent => continue,
                    Found::Unknown => None,
                    Found::Version(text) => Some(text.to_owned()),
                };
                let order = text.as_ref().and_then(|text| text.parse::<Version>().ok());
                let nodes = counts.entry((component, order, text)).or_default();
                *match verdict {
                    Some(AdvisoryVerdict::Affected) => &mut nodes.affected,
                    Some(AdvisoryVerdict::Unknown) => &mut nodes.unknown,
                    _ => &mut nodes.not_affected,
                } += stack.nodes;
            }
        }
        let count =
            |((component, _, installed_version), nodes)| VersionCount { component, installed_version, nodes };
        Ok(counts.into_iter().map(count).collect())
    }
}
