//! Breaking and mending simulated servers.

use berth_agent::Condition;
use berth_compute::REMEDIES;
use berth_kernel::{Ctx, Error, Result};
use berth_types::{NodeId, Ref};
use berth_wire::fleet::{FleetNode, HoldKind, Node};

use super::{Lab, PATIENCE, eventually, is_heard};
use crate::real_node;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// Cuts off the node's agent and kubelet, but not its BMC.
    Offline,
    Online,
    /// An Xid with this code on the node's first GPU.
    Xid(u32),
    /// Of the first GPU, disk or port.
    Condition(Condition),
    /// Whether its update program fails for any version but the one that it runs.
    UpdatesFail(bool),
}

impl Lab {
    /// Answers the node once Berth has recorded the fault. Its remedy may still be under way.
    pub async fn inject(&self, operator: &Ctx, node: &Ref<NodeId>, fault: Fault) -> Result<FleetNode> {
        let _turn = self.turn.lock().await;
        let read = || self.services.compute.node(operator, node);
        let name = read().await.map_err(|error| error.in_field("node"))?.node.name;
        if !self.fleet.names().contains(&name) {
            return Err(Error::invalid(
                "node",
                "This node was not started by the lab, so the lab cannot break it.",
            ));
        }
        if name == real_node::NAME && matches!(fault, Fault::Offline | Fault::Online) {
            return Err(Error::invalid("node", "The real node cannot be cut off."));
        }
        // What was under way belongs before the fault.
        self.settle().await?;
        let hardware = || {
            let offline =
                || Error::conflict("node_offline", "An offline node reports nothing. Bring it online first.");
            self.fleet.hardware(&name).ok_or_else(offline)
        };
        let injected = match &fault {
            Fault::Xid(code) => Some(hardware()?.inject_xid(0, *code)),
            Fault::Condition(condition) => Some(hardware()?.inject(*condition, 0)),
            Fault::UpdatesFail(fail) => {
                hardware()?.fail_updates(*fail);
                return read().await;
            }
            Fault::Offline | Fault::Online => None,
        };
        if let Some(injected) = injected {
            let injected = injected.map_err(|error| Error::invalid("code", error.to_string()))?;
            tokio::time::timeout(PATIENCE, hardware()?.recorded(&injected)).await.map_err(Error::internal)?;
            return read().await;
        }
        let online = matches!(fault, Fault::Online);
        let up = self.fleet.set_online(&name, online).await.map_err(Error::internal)?;
        let noticed = if up { is_heard } else { is_lost };
        eventually("Berth to notice the node", || async { Ok(noticed(&read().await?.node).then_some(())) })
            .await?;
        self.settle_but_for(if online { &[] } else { &[REMEDIES.name] }).await?;
        read().await
    }
}

fn is_lost(node: &Node) -> bool {
    [HoldKind::Silent, HoldKind::NotReady].iter().all(|kind| node.holds.iter().any(|hold| hold.kind == *kind))
}
