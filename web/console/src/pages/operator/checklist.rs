//! The way from an empty installation to its first sale.

use berth_wire::{
    PageQuery,
    checklist::{ChecklistItem, SetupStep},
};

use crate::pages::{prelude::*, shared::attention::Attention};

const HERE: &str = "/admin/checklist";

pub(super) struct Checklist {
    items: Vec<ChecklistItem>,
    /// The form for the first offering's price, if there is an offering.
    pricing: Option<String>,
}

impl Checklist {
    pub(super) async fn load(operator: &Operator) -> Result<Self> {
        let items = operator.services.checklist(&operator.ctx).await?;
        let offerings = operator.services.catalog.offerings(&operator.ctx, &PageQuery::first(1)).await?.items;
        Ok(Self {
            items,
            pricing: offerings
                .first()
                .map(|one| format!("{}/new-price", paths::admin("offerings", &one.name))),
        })
    }

    pub(super) fn has_sold(&self) -> bool {
        self.items.iter().any(|item| item.step == SetupStep::Sale && item.done)
    }

    /// A first sale can come before all that is needed for the second, or for an invoice.
    pub(super) fn add_attention(&self, attention: &mut Attention) {
        let open = self.items.iter().filter(|item| !item.done && !item.optional);
        if let Some(steps) = joined(open.map(|item| self.way(item.step).0)).filter(|_| self.has_sold()) {
            attention.add(
                Tone::Plain,
                HERE.to_owned(),
                "The checklist has open steps".to_owned(),
                Some(steps),
            );
        }
    }

    pub(super) fn card(&self, operator: &Operator) -> AnyView {
        let done = self.items.iter().filter(|item| item.done).count() as i32;
        let next = self.items.iter().position(|item| !item.done && !item.optional);
        let rows =
            self.items.iter().enumerate().map(|(index, item)| self.row(operator, item, Some(index) == next));
        let all = self.items.len() as i32;
        Card::new("The first sale").note(format!("{done} of {all} steps are done. Each ticks itself.")).body(
            view! {
                <Stack parts=vec![("used", done), ("rest", all - done)] />
                <ol class="checklist">{rows.collect_view()}</ol>
            },
        )
    }

    fn row(&self, operator: &Operator, item: &ChecklistItem, is_next: bool) -> AnyView {
        let (title, label, href, permission) = self.way(item.step);
        let (unless, look) = (operator.lacks(permission), if is_next { Look::Primary } else { Look::Plain });
        let action = match item.step {
            SetupStep::Mail => {
                item.done.then(|| view! { <ActionButton action=href label=label unless=unless /> }.into_any())
            }
            _ => (!item.done)
                .then(|| view! { <LinkButton href=href label=label look=look unless=unless /> }.into_any()),
        };
        let (class, icon, said) =
            if item.done { ("done", LuCircleCheck, " (done)") } else { ("open", LuCircleDashed, " (to do)") };
        let optional =
            (item.optional && !item.done).then(|| view! { " " <span class="tag">"Optional"</span> });
        let title = view! { <strong>{title}</strong> <span class="unseen">{said}</span> {optional} };
        view! { <li id=format!("step-{}", item.step) class=class><Icon icon=icon /> {two_lines(title, Some(item.detail.clone()))} {action}</li> }
            .into_any()
    }

    /// Its title, and its button: the words, the address and who may press it.
    fn way(&self, step: SetupStep) -> (&'static str, &'static str, String, Permission) {
        use Permission::*;
        let (title, label, href, permission) = match step {
            SetupStep::Region => ("Region", "Create a region", "/admin/new-region", CatalogManage),
            SetupStep::Pool => ("Pool", "Create a pool", "/admin/new-pool", CatalogManage),
            SetupStep::Nodes => ("Nodes", "Enrol a node", "/admin/enrol", FleetManage),
            SetupStep::Image => ("Image", "Add an image", "/admin/new-image", CatalogManage),
            SetupStep::Storage => {
                ("Storage", "Add a storage class", "/admin/new-storage-class", CatalogManage)
            }
            SetupStep::Offering => ("Offering", "Create an offering", "/admin/new-offering", PriceManage),
            SetupStep::Price => (
                "Price",
                "Set a price",
                self.pricing.as_deref().unwrap_or("/admin/new-offering"),
                PriceManage,
            ),
            SetupStep::Cluster => ("Cluster", "See the check", "/admin/clusters", FleetRead),
            SetupStep::Seller => ("Seller", "Fill in your details", "/admin/billing", FinanceManage),
            SetupStep::Payments => ("Payments", "Say how to pay", "/admin/billing", FinanceManage),
            SetupStep::Mail => ("Mail", "Send me a test", "/admin/test-mail", InstallationManage),
            SetupStep::Brand => ("Brand", "Set your brand", "/admin/brand", InstallationManage),
            SetupStep::Customer => ("First customer", "See the orgs", "/admin/orgs", OrgRead),
            SetupStep::Sale => ("First order", "See the orders", "/admin/orders", OrderRead),
        };
        (title, label, href.to_owned(), permission)
    }
}

pub async fn show(operator: Operator) -> Reply {
    let checklist = Checklist::load(&operator).await?;
    operator.render(|| Page::new("Checklist").live().body(checklist.card(&operator))).await
}

pub async fn test_mail(operator: Operator) -> Reply {
    let sent = operator.services.iam.send_test_mail(&operator.writer()?).await;
    let message =
        format!("The mail server has taken a mail to {}.", operator.ctx.actor().name().unwrap_or_default());
    operator.report(sent, HERE, message).await
}
