//! What a person has been told, in all their orgs.

use berth_wire::notifications::{MarkRead, Notification, NotificationFilter, Topic};

use crate::pages::prelude::*;

const HERE: &str = "/notifications";

pub async fn show(person: Person) -> Reply {
    let filter = read!(person.form, NotificationFilter { read, topic })?;
    let found = person.services.iam.notifications(&person.ctx, &filter, &person.paging()).await?;
    let page = || {
        let (title, text) = match (filter.read, filter.topic) {
            (None, None) => {
                ("Nothing yet", "What needs you, or has happened to your work, is listed here for 90 days.")
            }
            _ => ("None matches", "Change or clear the filters."),
        };
        let table = Table::paged("Notifications", &found)
            .keyed(|one| one.id)
            .column("Notification", words)
            .wide()
            .column("Topic", |one| two_lines(one.topic.label(), Some(sent_in(&person, one))))
            .wide()
            .number("Sent", |one| when(one.created_at))
            .actions(|one| {
                let fields = vec![("id", one.id.to_string()), ("next", one.path.clone())];
                view! { <ActionButton action=HERE fields=fields label="Open" /> }
            })
            .or(view! { <Empty icon=LuBell title=title text=text /> });
        let unless = (person.unread == 0).then(|| "None is unread.".to_owned());
        Page::new("Notifications")
            .live()
            .actions(view! {
                <LinkButton href="/preferences" label="Preferences" icon=LuSlidersHorizontal />
                <ActionButton action=HERE label="Mark all as read" icon=LuCheckCheck unless=unless />
            })
            .body(view! {
                <Filters>
                    <PickFilter name="read" label="Read or not" any="Read and unread" choices=vec![Choice::new(false, "Unread")] />
                    <PickFilter name="topic" label="Topic" any="Any topic" choices=labelled(Topic::ALL) />
                </Filters>
                {table}
            })
    };
    person.render(page).await
}

fn words(one: &Notification) -> AnyView {
    view! {
        <div class="notification breaks">
            <span class="inline">
                {(!one.read).then(|| view! { <Badge tone=Tone::Busy text="New" /> })} <strong>{one.subject.clone()}</strong>
            </span>
            <small>{one.text.clone()}</small>
        </div>
    }
    .into_any()
}

fn sent_in(person: &Person, one: &Notification) -> String {
    let grant = person.ctx.grants().iter().find(|grant| Some(grant.org) == one.org_id);
    grant.map_or_else(|| "Operators".to_owned(), |grant| grant.org_name.clone())
}

/// Marks one as read and leads to its page, or without an id marks all.
pub async fn submit(person: Person) -> Reply {
    let request = MarkRead { ids: person.form.get("id")? };
    person.services.iam.mark_read(&person.ctx, request).await?;
    person.redirect(person.next().as_deref().unwrap_or(HERE))
}
