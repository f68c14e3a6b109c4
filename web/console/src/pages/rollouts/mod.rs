//! Rollouts for operators, and their windows for tenants.

mod list;
mod move_window;
mod new;
mod preview;
pub mod remedy;
mod rollout;
mod waves;
mod windows;

use berth_wire::rollouts::{Rollout, RolloutState, UpdateStep};

use crate::{
    pages::{prelude::*, shared::attention::Attention},
    routes::{Route, routes},
};

const LIST: &str = "/admin/rollouts";
const NEW: &str = "/admin/new-rollout";

pub fn table() -> Vec<Route> {
    routes! {
        page "/admin/rollouts" => list,
        form "/admin/new-rollout" => new,
        page "/admin/rollouts/{rollout}" => rollout,
        post "/admin/rollouts/{rollout}/pause" => rollout::pause,
        post "/admin/rollouts/{rollout}/resume" => rollout::resume,
        post "/admin/rollouts/{rollout}/cancel" => rollout::cancel,
        post "/admin/rollouts/{rollout}/roll-back" => rollout::roll_back,
        page "/orgs/{org}/patch-windows" => windows,
        form "/orgs/{org}/patch-windows/{window}" => move_window,
    }
}

pub async fn add_attention(operator: &Operator, attention: &mut Attention) -> Result<()> {
    let latest = operator.services.compute.rollouts(&operator.ctx, &berth_wire::PageQuery::first(20)).await?;
    for rollout in latest.items.into_iter().filter(|rollout| rollout.state == RolloutState::Paused) {
        let (href, title) = (path(&rollout), format!("The rollout of {} is paused", title(&rollout)));
        attention.add(
            if rollout.failed > 0 { Tone::Bad } else { Tone::Warning },
            href,
            title,
            rollout.state_reason,
        );
    }
    Ok(())
}

fn path(rollout: &Rollout) -> String {
    paths::admin("rollouts", rollout.id)
}

fn title(rollout: &Rollout) -> String {
    format!("{} {}", rollout.terms.component.title(), rollout.terms.version)
}

/// Its nodes by how far they are: the class of a colour, its meaning, and their number.
fn shares(rollout: &Rollout) -> [(&'static str, &'static str, i32); 6] {
    [
        ("healthy", "Updated", rollout.updated),
        ("series-2", "Restored", rollout.restored),
        ("used", "Out", rollout.out),
        ("held", "Failed", rollout.failed),
        ("withheld", "Skipped", rollout.skipped),
        ("idle", "Waiting", rollout.waiting),
    ]
}

fn bar(rollout: &Rollout) -> AnyView {
    view! { <Stack parts=shares(rollout).map(|(class, _, nodes)| (class, nodes)).into() /> }.into_any()
}

impl State for RolloutState {
    fn tone(self) -> Tone {
        match self {
            Self::Done => Tone::Good,
            Self::Running | Self::RollingBack | Self::Cancelling => Tone::Busy,
            Self::Paused => Tone::Warning,
            Self::RolledBack | Self::Cancelled => Tone::Plain,
        }
    }
}

impl State for UpdateStep {
    fn tone(self) -> Tone {
        match self {
            Self::Updated => Tone::Good,
            Self::Failed => Tone::Bad,
            Self::Signalled => Tone::Warning,
            Self::Waiting | Self::Restored | Self::Skipped => Tone::Plain,
            Self::Draining | Self::Updating | Self::Rebooting | Self::Checking | Self::Validating => {
                Tone::Busy
            }
        }
    }
}
