//! The steps from an empty installation to its first sale. Each is read from the records, so none is ticked by hand.

use berth_billing::accounts::settings;
use berth_kernel::{Ctx, Permission, Result, Scope};
use berth_wire::checklist::{ChecklistItem, SetupStep};

use crate::Services;

impl Services {
    pub async fn checklist(&self, ctx: &Ctx) -> Result<Vec<ChecklistItem>> {
        let is_named = self.iam.branding().await.is_named();
        let mut tx = self.store.read(ctx, Permission::FleetRead, Scope::Installation).await?;
        let (terms, currency) = (settings::load(&mut tx).await?.terms, self.catalog.settings().currency);
        let clusters: Vec<_> = self.compute.shared.clusters.keys().map(ToString::to_string).collect();
        let has = sqlx::query!(
            r#"select exists (select from regions) as "region!", exists (select from pools) as "pool!",
                      exists (select from nodes) as "node!",
                      exists (select from nodes n where not exists (select from holds where node_id = n.id)) as "on_sale!",
                      exists (select from images where not retired) as "image!",
                      exists (select from storage_classes where holds_homes and not retired) as "homes!",
                      exists (select from offerings where not retired) as "offering!",
                      exists (select from prices join offerings o on o.id = offering_id
                              where not retired and purchase = 'on_demand' and currency = $1 and effective_at <= $2) as "price!",
                      (select min(name) from clusters where name = any($3) and not shareable) as unproven,
                      exists (select from orgs where closed_at is null) as "org!",
                      exists (select from quotas join orgs o on o.id = org_id and closed_at is null
                              where project_id is null and resource = 'gpus' and amount > 0) as "quota!",
                      exists (select from orders where state = 'fulfilled' and offering_id is not null) as "sale!""#,
            currency.to_string(),
            tx.now(),
            &clusters,
        );
        let has = has.fetch_one(tx.conn()).await?;
        let has_quota = has.quota || self.compute.settings().default_gpu_quota > 0;
        let (takes_cards, takes_transfers) =
            (self.billing.takes_cards(), terms.payment_instructions.is_some());

        let item = |step, done: bool, have: &str, lack: &str| ChecklistItem {
            step,
            done,
            optional: matches!(step, SetupStep::Storage | SetupStep::Brand),
            detail: if done { have } else { lack }.to_owned(),
        };
        let nodes = match has.node {
            true => "Every node is held from sale. A node's page says what it waits for.",
            false => "A node goes on sale once its agent and Kubernetes report it.",
        };
        let unproven = format!(
            "The cluster {} takes only one org until it passes its isolation checks, or you accept the risks.",
            has.unproven.as_deref().unwrap_or_default()
        );
        let payments = match (takes_cards, takes_transfers) {
            (true, true) => "Tenants can pay by card or by bank transfer.",
            (true, false) => "Tenants can pay by card.",
            _ => "Tenants can pay by bank transfer. For cards, set stripe.secret_key.",
        };
        let customer = match has.org {
            true => "An org has signed up, and has no GPU quota. Give it some, or set default_gpu_quota.",
            false => "Someone signs up and founds an org, and you give it GPU quota.",
        };
        use SetupStep::*;
        Ok(vec![
            item(Region, has.region, "There is a region.", "Regions are what tenants choose between."),
            item(
                Pool,
                has.pool,
                "There is a pool.",
                "A pool holds nodes with one GPU model, in one Kubernetes cluster.",
            ),
            item(Nodes, has.on_sale, "A node is on sale.", nodes),
            item(
                Image,
                has.image,
                "There is an image.",
                "It is what an instance runs, unless its tenant brings another.",
            ),
            item(
                Storage,
                has.homes,
                "Home disks are kept at a stop.",
                "Without a class that holds homes, a stop loses an instance's files.",
            ),
            item(
                Offering,
                has.offering,
                "There is an offering.",
                "An offering is a size of instance: GPUs, CPUs, memory and disk.",
            ),
            item(
                Price,
                has.price,
                &format!("An offering has a price in {currency}."),
                &format!("Nothing can be ordered on demand until it has a price in {currency}."),
            ),
            item(Cluster, has.unproven.is_none(), "Every cluster can be shared by orgs.", &unproven),
            item(
                Seller,
                terms.seller.legal_name.is_some(),
                "Invoices name their seller.",
                "Invoices need your legal name, address and tax rates.",
            ),
            item(
                Payments,
                takes_cards || takes_transfers,
                payments,
                "Say how to pay by bank transfer, or set stripe.secret_key for cards.",
            ),
            item(
                Mail,
                self.iam.check_mail().is_ok(),
                "A mail server is set.",
                "Nobody can sign up until you set mail.url and mail.from, and restart the server.",
            ),
            item(
                Brand,
                is_named,
                "Tenants see your name.",
                "Until then, the console, mail and invoices carry Berth's.",
            ),
            item(Customer, has.org && has_quota, "An org has GPU quota.", customer),
            item(
                Sale,
                has.sale,
                "An order has been fulfilled.",
                "A new org is prepaid. Before it orders, it pays, or you give it credit or invoice it.",
            ),
        ])
    }
}
