//! A person's time zone, and the mail that they get.

use berth_types::TimeZone;
use berth_wire::notifications::{SetPreferences, Topic};

use crate::pages::prelude::*;

/// Those that this person can get, and can mute.
fn offered(person: &Person) -> Vec<Topic> {
    let reaches = |topic: &Topic| person.ctx.is_operator() || !matches!(topic, Topic::Fleet | Topic::Finance);
    Topic::ALL.iter().copied().filter(|topic| topic.can_be_muted()).filter(reaches).collect()
}

fn choice(topic: &Topic) -> Choice {
    Choice::new(topic, topic.label()).note(match topic {
        Topic::Instances => "One fails, recovers, is reclaimed or stops by itself.",
        Topic::Incidents => "One touches your instances, or a patch window is planned.",
        Topic::Reservations => "One starts, falls short or is about to end, or you get an offer.",
        Topic::Approvals => "Something waits for you, or what you asked for is answered.",
        Topic::Budgets => "A budget passes a threshold. If that stops instances, you are always told.",
        Topic::Webhooks => "One is disabled because it keeps failing.",
        Topic::Fleet => "A node or a power limit needs an operator.",
        _ => "An invoice waits for review, an org is in arrears, or a payment is in doubt.",
    })
}

pub async fn show(person: Person) -> Reply {
    let saved = person.services.iam.preferences(&person.ctx).await?;
    let page = || {
        let (topics, now) = (offered(&person), person.now());
        let mailed = topics
            .iter()
            .filter(|topic| !saved.muted_topics.contains(topic))
            .map(ToString::to_string)
            .collect();
        let chosen = saved.time_zone.as_ref().map(ToString::to_string).unwrap_or_default();
        let zones = ["UTC".to_owned()]
            .into_iter()
            .chain(TimeZone::names())
            .map(|name| Choice::new(&name, name.replace('_', " ")));
        let zones = with_unlisted(zones, &[&chosen], "");
        let hint = format!(
            "It is now {}. Invoices, days of usage and mail are always in UTC.",
            minute(now.truncate_to_minute())
        );
        Page::new("Preferences").narrow().body(view! {
            <PostForm submit="Save" version=saved.version>
                <Select name="time_zone" label="Time zone" choices=zones blank="The browser's" value=chosen hint=hint />
                <Checkboxes name="mailed" label="Mail me about" choices=topics.iter().map(choice).collect() values=mailed />
                <Notice text="Mail about billing and security is always sent. Everything is also listed under Notifications." />
            </PostForm>
        })
    };
    person.render(page).await
}

pub async fn submit(mut person: Person) -> Reply {
    let saved = async {
        let mailed: Vec<Topic> = person.form.get("mailed")?;
        let muted_topics = offered(&person).into_iter().filter(|topic| !mailed.contains(topic)).collect();
        let request = SetPreferences { time_zone: person.form.get("time_zone")?, muted_topics };
        person.services.iam.set_preferences(&person.writer()?, request).await
    }
    .await;
    let Some(_) = person.accept(saved)? else { return show(person).await };
    person.done("/preferences", "Saved.").await
}
