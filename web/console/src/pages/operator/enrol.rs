//! Enrolling one node, or all that were imported: a token, shown as the command that uses it.

use berth_types::Secret;
use berth_wire::fleet::CreateEnrolment;

use super::pools::pool_choice;
use crate::pages::prelude::*;

const TABS: &[(&str, &str)] = &[("false", "One node"), ("true", "All imported nodes")];

fn request(visit: &Visit) -> Result<CreateEnrolment> {
    read!(visit.form, CreateEnrolment { node, pool, rack, imported, hours })
}

fn page() -> Page {
    Page::new("Enrol nodes").under("Fleet", "/admin/nodes").narrow()
}

pub async fn show(operator: Operator) -> Reply {
    operator.require(Permission::FleetManage)?;
    let pools: Vec<_> =
        operator.services.catalog.pools(&operator.ctx, WHOLE).await?.items.iter().map(pool_choice).collect();
    let form = || {
        if pools.is_empty() {
            return page().body(view! {
                <Prerequisite text="A node belongs to a pool." href="/admin/new-pool" label="Create a pool" />
            });
        }
        let imported = operator.form.value("imported") == Some("true");
        let summary = operator.same_request("/admin/enrolments", request(&operator));
        page().lede("A node goes on sale once its agent and Kubernetes report it, and it passes validation.").body(view! {
            <Tabs name="imported" label="Whom the token is for" tabs=TABS />
            <PostForm submit="Create token" cancel="/admin/nodes" summary=summary>
                {if imported { all_imported() } else { one_node(pools) }}
                <Input name="hours" label="Hours that the token lasts" kind="number" value="24" hint="From 1 to 720." />
            </PostForm>
        })
    };
    operator.render(form).await
}

fn one_node(pools: Vec<Choice>) -> AnyView {
    let only = if let [only] = &pools[..] { only.value.clone() } else { String::new() };
    view! {
        <Input name="node" label="Node" hint="Its name in Kubernetes." autofocus=true />
        <Radios name="pool" label="Pool" choices=pools value=only />
        <Input name="rack" label="Rack" optional=true />
    }
    .into_any()
}

fn all_imported() -> AnyView {
    let text = "One token for every imported node that has never enrolled, each known by its serial number. It \
                withdraws any earlier token of this kind.";
    view! { <Notice text=text /> <Hidden name="imported" /> }.into_any()
}

pub async fn submit(mut operator: Operator) -> Reply {
    let enrolment =
        async { operator.services.fleet.create_enrolment(&operator.writer()?, request(&operator)?).await }
            .await;
    let Some(enrolment) = operator.accept(enrolment)? else { return show(operator).await };
    let server = shell_word(&operator.settings().agent_address);
    let command = |token: Secret| {
        Secret::new(format!(
            "BERTH_AGENT_TOKEN={} berth-agent enrol --server {server}",
            shell_word(token.expose())
        ))
    };
    let expiry = exact_time(enrolment.expires_at);
    let lede = match &enrolment.node {
        Some(node) => format!("Run this on {node} before {expiry}. It works once."),
        None => format!("Run this on each imported node before {expiry}. It works once for each."),
    };
    let reveal = || {
        page().lede(lede).body(view! {
            <ShownOnce secret=enrolment.token.map(command) what="command" />
            <p>"Then keep " <code>"berth-agent run"</code> " running there."</p>
            <div><LinkButton href="/admin/nodes" label="Done" look=Look::Primary /></div>
        })
    };
    operator.render(reveal).await
}

pub async fn withdraw(operator: Operator) -> Reply {
    let withdrawn =
        operator.services.fleet.delete_enrolment(&operator.writer()?, operator.param("enrolment")?).await;
    operator.report(withdrawn, "/admin/nodes", "Withdrew the enrolment. Its token no longer works.").await
}
