//! Creating a webhook, whose secret is shown once.

use berth_wire::webhooks::CreateWebhook;
use serde_json::json;

use super::{fields, webhook::reveal};
use crate::pages::{prelude::*, shared::names::NAME_HINT};

fn request(visit: &Visit) -> Result<CreateWebhook> {
    let mut request = read!(visit.form, CreateWebhook { name, url, event_types, enabled })?;
    request.event_types = fields::event_types(visit)?;
    Ok(request)
}

pub async fn show(tenant: Tenant) -> Reply {
    tenant.require_sensitive(Permission::WebhookManage)?;
    let list = tenant.paths().webhooks();
    let page = || {
        // A summary would put the endpoint's URL, which is often a secret, into the page's own.
        let example =
            json!({ "name": "alerts", "url": "https://hooks.example/berth", "event_types": ["instance.*"] });
        let (command, fields) = (tenant.same_request(&list, Ok(example)), fields::url_and_events(&tenant));
        Page::new("New webhook").under("Webhooks", &list).narrow().body(view! {
            <PostForm submit="Create webhook" cancel=&list>
                <Input name="name" label="Name" hint=NAME_HINT autofocus=true />
                {fields()}
            </PostForm>
            {command}
        })
    };
    tenant.render(page).await
}

pub async fn submit(mut tenant: Tenant) -> Reply {
    let webhook =
        async { tenant.services.webhooks.create(&tenant.writer()?, &tenant.org, request(&tenant)?).await }
            .await;
    let Some(webhook) = tenant.accept(webhook)? else { return show(tenant).await };
    reveal(&tenant, webhook).await
}
