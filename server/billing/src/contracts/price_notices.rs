//! Telling the orgs that are using something that its price changes.

use berth_catalog::prices::PriceAnnounced;
use berth_iam::notices::{Notice, Readers, Topic};
use berth_kernel::{Exempt, Permission, Result, outbox};
use berth_types::rfc3339;

use crate::{Billing, accounts::AccountChanged};

pub(super) async fn announce(
    billing: Billing,
    PriceAnnounced { product, name, price }: PriceAnnounced,
) -> Result<()> {
    let mut tx = billing.store.write_as_system("prices").await?;
    let users = sqlx::query!(
        "select distinct orgs.id, name from usage_intervals join orgs on orgs.id = org_id
         where ended_at is null and product_id = $1 and purchase = $2 and currency = $3",
        product,
        price.purchase.as_str(),
        price.currency.as_str(),
    );
    for org in users.fetch_all(tx.conn()).await? {
        let (unit, from) = (price.unit.as_str().replace('_', "-"), rfc3339(price.effective_at.instant()));
        let notice = Notice {
            topic: Topic::Billing,
            readers: Readers::Holders(org.id.into(), Permission::BillingManage),
            subject: format!("The price of {name} changes at {from}"),
            text: format!(
                "From {from}, the list price of {name} is {} {} for each {unit}. It applies to what {} is using then, \
                 unless you have agreed a price of your own.",
                price.currency, price.amount, org.name
            ),
            path: format!("/orgs/{}/catalog", org.name),
        };
        notice.send(&mut tx).await?;
        outbox::publish(&mut tx, &AccountChanged { org: org.id.into() }).await?;
    }
    tx.commit(Exempt::Bookkeeping, ()).await
}
