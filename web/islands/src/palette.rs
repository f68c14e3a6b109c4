//! The command palette: any page, action or resource in a few keystrokes. It knows the first two, and asks the server
//! for the last.

use std::{cell::RefCell, time::Duration};

use icondata_lu::LuSearch;
use leptos::{
    attr::custom::custom_attribute,
    ev,
    html::{Button, Dialog},
    prelude::*,
    task::spawn_local,
};
use serde::{Deserialize, Serialize};
use web_sys::js_sys::encode_uri_component;

use crate::{Icon, refresh::fetch};

/// The parameter with which the search page answers destinations as JSON.
pub const BRIEFLY: &str = "briefly";
const SHOWN: usize = 9;
const PAUSE: Duration = Duration::from_millis(150);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Destination {
    pub label: String,
    pub group: String,
    pub href: String,
}

/// `search` is the address of the search page.
#[island]
pub fn Palette(destinations: Vec<Destination>, search: Option<String>) -> impl IntoView {
    let (button, dialog) = (NodeRef::<Button>::new(), NodeRef::<Dialog>::new());
    let (awake, typed, chosen) = (RwSignal::new(false), RwSignal::new(String::new()), RwSignal::new(0));
    // The server's latest answer, after the text that it is for. One that failed has no list.
    let answer = RwSignal::new((String::new(), Some(Vec::<Destination>::new())));
    let search = StoredValue::new(search);
    let address = move |text: &str| {
        search.with_value(|page| {
            Some(format!("{}?text={}", page.as_ref()?, String::from(encode_uri_component(text))))
        })
    };
    let waiting =
        move || search.with_value(Option::is_some) && answer.with(|answer| answer.0 != typed.read().trim());
    let found = Memo::new(move |_| {
        let mut found = if awake.get() { matching(&destinations, &typed.read()) } else { Vec::new() };
        // Pages keep their places, so that an answer never changes what Enter is about to open.
        if !waiting() {
            let mut more = answer.get().1.unwrap_or_default();
            more.retain(|new| {
                found.iter().all(|known| (&known.label, &known.group) != (&new.label, &new.group))
            });
            found.extend(more.into_iter().take(SHOWN));
        }
        found
    });
    let ask = move |()| {
        let text = typed.get_untracked().trim().to_owned();
        let Some(address) = address(&text) else { return };
        spawn_local(async move {
            let json = if text.is_empty() { None } else { text_at(&format!("{address}&{BRIEFLY}")).await };
            if text == typed.get_untracked().trim() {
                answer.set((text, json.and_then(|json| serde_json::from_str(&json).ok())));
            }
        });
    };

    let open = move || {
        typed.set(String::new());
        chosen.set(0);
        dialog.get_untracked().map(|dialog| dialog.show_modal());
    };
    Effect::new(move || {
        awake.set(true);
        let soon = RefCell::new(debounce(PAUSE, ask));
        Effect::new(move || typed.with(|_| soon.borrow_mut()(())));
        window_event_listener(ev::keydown, move |event| {
            // On a narrow screen the sidebar is hidden, and a modal dialog in it would freeze the page.
            let in_view = button.get_untracked().is_some_and(|button| button.offset_width() > 0);
            if in_view && (event.ctrl_key() || event.meta_key()) && event.key() == "k" {
                event.prevent_default();
                open();
            }
        });
    });
    let steer = move |event: ev::KeyboardEvent| {
        let count = found.read().len().max(1);
        match event.key().as_str() {
            "ArrowDown" => chosen.set((chosen.get() + 1) % count),
            "ArrowUp" => chosen.set((chosen.get() + count - 1) % count),
            "Enter" => {
                let place = found.read().get(chosen.get()).map(|place| place.href.clone());
                drop(place.or_else(|| address(typed.read().trim())).map(|href| location().assign(&href)));
            }
            _ => return,
        }
        event.prevent_default();
    };
    let option = move |(index, place): (usize, Destination)| {
        let selected = move || (chosen.get() == index).to_string();
        view! {
            <a
                id=format!("palette-{index}")
                role="option"
                aria-selected=selected
                href=place.href
                tabindex="-1"
            >
                <span>{place.label}</span>
                <small>{place.group}</small>
            </a>
        }
    };

    let active = move || (!found.read().is_empty()).then(|| format!("palette-{}", chosen.get()));
    let news = move || match answer.with(|answer| answer.1.is_some()) {
        _ if waiting() => "Searching…",
        true => "Nothing has that name.",
        false => "The search did not answer. Enter tries it again, as a page.",
    };
    let light_dismiss = custom_attribute("closedby", "any");
    view! {
        <button node_ref=button type="button" class="jump" hidden=move || !awake.get() on:click=move |_| open()>
            <Icon icon=LuSearch />
            <span>"Search"</span>
            <kbd>"Ctrl K"</kbd>
        </button>
        <dialog node_ref=dialog class="palette" aria-label="Search" {..light_dismiss}>
            <input
                role="combobox"
                aria-label="Name or id"
                maxlength="100"
                aria-expanded="true"
                aria-controls="palette-options"
                aria-activedescendant=active
                placeholder="Find a page, an action, or anything by name or id"
                prop:value=move || typed.get()
                on:input=move |event| {
                    typed.set(event_target_value(&event));
                    chosen.set(0);
                }
                on:keydown=steer
            />
            <div id="palette-options" role="listbox" aria-label="Matches">
                {move || found.get().into_iter().enumerate().map(option).collect_view()}
            </div>
            <p role="status" hidden=move || !found.read().is_empty()>{news}</p>
        </dialog>
    }
}

async fn text_at(address: &str) -> Option<String> {
    let response = fetch(address).await.ok().filter(|response| response.ok())?;
    wasm_bindgen_futures::JsFuture::from(response.text().ok()?).await.ok()?.as_string()
}

/// Destinations that have every typed word, those whose label starts with the text first.
fn matching(destinations: &[Destination], typed: &str) -> Vec<Destination> {
    let typed = typed.trim().to_lowercase();
    let has_words = |place: &&Destination| {
        let text = format!("{} {}", place.label, place.group).to_lowercase();
        typed.split_whitespace().all(|word| text.contains(word))
    };
    let (first, rest): (Vec<_>, Vec<_>) = destinations
        .iter()
        .filter(has_words)
        .partition(|place| place.label.to_lowercase().starts_with(&typed));
    first.into_iter().chain(rest).take(SHOWN).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_match_in_any_order_and_a_matching_start_comes_first() {
        let places = [("Audit log", "Usage and access"), ("Usage", "Billing"), ("Members", "Org")]
            .map(|(label, group)| Destination { label: label.into(), group: group.into(), href: "/".into() });
        let labels =
            |typed| matching(&places, typed).into_iter().map(|place| place.label).collect::<Vec<_>>();
        assert_eq!(labels("US"), ["Usage", "Audit log"]);
        assert_eq!(labels("log audit"), ["Audit log"]);
        assert!(labels("fleet").is_empty());
    }
}
