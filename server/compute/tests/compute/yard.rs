//! An operator's side of a test, in few words.

use std::time::Duration;

use berth_agent::SimulatedHardware;
use berth_lab::{Fault, Fittings, OPERATOR_EMAIL, World, WorldSettings, eventually};
use berth_types::{NodeId, Ref};
use berth_wire::{
    fleet::{FleetNode, HoldKind},
    health::{Remedy, RemedyAction, Ticket},
};
use serde_json::json;

use crate::shop::{ALL, request};

/// Nodes that are soon missed, and then soon switched off if they have BMCs.
pub fn quick_to_fence(nodes: u32, bmcs: bool) -> WorldSettings {
    let mut settings = WorldSettings {
        nodes,
        fittings: Fittings { bmcs, ..Fittings::default() },
        ..WorldSettings::default()
    };
    settings.services.fleet.silence_after = Duration::from_secs(3);
    settings.services.compute.removal_deadline = Duration::from_secs(1);
    settings.services.compute.remedies.fence_after = Duration::from_millis(500);
    settings
}

pub struct Yard<'a> {
    world: &'a World,
    pub name: String,
    pub node: Ref<NodeId>,
    pub hardware: SimulatedHardware,
}

impl<'a> Yard<'a> {
    /// Counts from 1.
    pub fn nth(world: &'a World, number: u32) -> Self {
        Self::named(world, format!("lab-1-h100-{number:03}"))
    }

    pub fn named(world: &'a World, name: String) -> Self {
        Self { world, node: name.parse().unwrap(), hardware: world.fleet.hardware(&name).unwrap(), name }
    }

    /// The only node that has pods.
    pub fn busy(world: &'a World) -> Self {
        let all = (1..=world.fleet.names().len() as u32).map(|number| Self::nth(world, number));
        let mut busy: Vec<_> = all.filter(|yard| !yard.hardware.pods().is_empty()).collect();
        assert_eq!(busy.len(), 1);
        busy.remove(0)
    }

    pub async fn read(&self) -> FleetNode {
        self.world.services.compute.node(&self.world.operator, &self.node).await.unwrap()
    }

    pub async fn holds(&self) -> Vec<HoldKind> {
        let mut kinds: Vec<_> = self.read().await.node.holds.iter().map(|hold| hold.kind).collect();
        kinds.sort();
        kinds
    }

    pub async fn until_holds(&self, kinds: &[HoldKind]) {
        let reached =
            eventually("the holds", || async { Ok((self.holds().await == kinds).then_some(())) }).await;
        assert!(
            reached.is_ok(),
            "{} has {:?}, not {kinds:?}: {:?}",
            self.name,
            self.holds().await,
            self.remedies().await
        );
    }

    pub async fn inject(&self, fault: Fault) -> FleetNode {
        self.world.inject(&self.world.operator, &self.node, fault).await.unwrap()
    }

    /// Injects it, and waits until nothing more happens by itself.
    pub async fn suffer(&self, fault: Fault) {
        self.inject(fault).await;
        self.world.settle().await.unwrap();
    }

    /// Oldest first.
    pub async fn remedies(&self) -> Vec<Remedy> {
        let filter = request(json!({ "node": self.name }));
        self.world
            .services
            .compute
            .remedies(&self.world.operator, &filter, ALL)
            .await
            .unwrap()
            .items
            .into_iter()
            .rev()
            .collect()
    }

    pub async fn actions(&self) -> Vec<RemedyAction> {
        self.remedies().await.iter().map(|remedy| remedy.action).collect()
    }

    /// Waits for its open ticket, and the mail about it.
    pub async fn ticket(&self) -> Ticket {
        self.world.mailbox.take(OPERATOR_EMAIL, &format!("{} needs attention", self.name)).await.unwrap();
        let filter = request(json!({ "node": self.name, "open": true }));
        self.world.services.compute.tickets(&self.world.operator, &filter, ALL).await.unwrap().items.remove(0)
    }

    pub async fn close(&self, ticket: &Ticket) {
        let resolution = request(json!({ "resolution": "Mended" }));
        self.world.services.compute.close_ticket(&self.world.operator, ticket.id, resolution).await.unwrap();
    }

    pub async fn hold(&self, drain: bool) -> berth_wire::fleet::Hold {
        let hold = request(json!({ "reason": "Fan 3", "drain": drain }));
        self.world.services.fleet.hold_node(&self.world.operator, &self.node, hold).await.unwrap()
    }
}
