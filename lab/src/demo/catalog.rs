//! What the demo sells. Its prices are made up.

use berth_kernel::Ctx;
use berth_types::Amount;
use berth_wire::catalog::GpuVendor::{self, Amd, Nvidia};
use serde_json::json;

use crate::{Lab, Servers, world::request};

struct Pool {
    name: &'static str,
    region: &'static str,
    gpu: (GpuVendor, &'static str, i32),
    fabric: &'static str,
    nodes: u32,
}

const POOLS: [Pool; 6] = [
    Pool {
        name: "us-h100",
        region: "demo-us",
        gpu: (Nvidia, "h100", 80),
        fabric: "InfiniBand NDR",
        nodes: 4,
    },
    Pool { name: "us-l40s", region: "demo-us", gpu: (Nvidia, "l40s", 48), fabric: "100G Ethernet", nodes: 2 },
    Pool {
        name: "eu-h100",
        region: "demo-eu",
        gpu: (Nvidia, "h100", 80),
        fabric: "InfiniBand NDR",
        nodes: 2,
    },
    Pool {
        name: "eu-h200",
        region: "demo-eu",
        gpu: (Nvidia, "h200", 141),
        fabric: "InfiniBand NDR",
        nodes: 2,
    },
    Pool { name: "eu-mi300x", region: "demo-eu", gpu: (Amd, "mi300x", 192), fabric: "400G RoCE", nodes: 2 },
    Pool {
        name: "us-a100",
        region: "demo-us",
        gpu: (Nvidia, "a100", 80),
        fabric: "InfiniBand HDR",
        nodes: 2,
    },
];

/// Model, GPUs, and USD for a GPU-hour. Eight GPUs are a dedicated node.
const OFFERINGS: [(&str, i32, &str); 8] = [
    ("h100", 1, "2.20"),
    ("h100", 4, "2.00"),
    ("h100", 8, "2.00"),
    ("h200", 8, "2.75"),
    ("l40s", 1, "0.85"),
    ("l40s", 2, "0.85"),
    ("mi300x", 1, "1.90"),
    ("mi300x", 8, "1.80"),
];

/// Each as a percentage of the price above.
const PURCHASES: [(&str, &str); 3] = [("on_demand", "100"), ("spot", "40"), ("reserved", "75")];

const IMAGES: [(&str, &str, &str, Option<GpuVendor>); 3] = [
    ("pytorch-cuda", "PyTorch for CUDA", "pytorch/pytorch:latest", Some(Nvidia)),
    ("pytorch-rocm", "PyTorch for ROCm", "rocm/pytorch:latest", Some(Amd)),
    ("ubuntu", "Ubuntu 24.04", "ubuntu:23.10", None),
];

/// Name, region, whether it holds home disks, and USD for a GiB-hour.
const STORAGE: [(&str, &str, bool, &str); 3] = [
    ("us-standard", "demo-us", true, "0.0001"),
    ("us-fast", "demo-us", false, "0.00025"),
    ("eu-standard", "demo-eu", true, "0.00012"),
];

/// The first pool grows until there are `at_least` in all.
pub fn servers(at_least: u32) -> Vec<Servers> {
    let servers = |pool: &Pool| Servers {
        pool: pool.name,
        gpu_vendor: pool.gpu.0,
        gpu_model: pool.gpu.1,
        count: pool.nodes,
    };
    let mut all: Vec<_> = POOLS.iter().map(servers).collect();
    all[0].count += at_least.saturating_sub(POOLS.iter().map(|pool| pool.nodes).sum());
    all
}

pub async fn stock_catalog(lab: &Lab, operator: &Ctx) -> anyhow::Result<()> {
    let catalog = &lab.services.catalog;
    for (name, display_name) in [("demo-us", "Demo US"), ("demo-eu", "Demo EU")] {
        catalog
            .create_region(operator, request(json!({ "name": name, "display_name": display_name }))?)
            .await?;
    }
    for Pool { name, region, gpu: (vendor, model, memory), fabric, .. } in POOLS {
        let body = json!({
            "name": name, "region": region, "gpu_vendor": vendor, "gpu_model": model, "gpu_memory_gib": memory,
            "fabric": fabric, "sharing": if model == "h200" { "none" } else { "shared_kernel" },
        });
        catalog.create_pool(operator, request(body)?).await?;
    }
    for (name, region) in [("us-ib", "demo-us"), ("eu-ib", "demo-eu")] {
        let body = json!({
            "name": name, "region": region, "label": "InfiniBand NDR", "kind": "infiniband", "manager": "simulated",
        });
        lab.services.fabrics.create_fabric(operator, request(body)?).await?;
    }
    let body = json!({
        "name": "eu-roce", "region": "demo-eu", "label": "400G RoCE", "kind": "roce",
        "first_key": 100, "last_key": 199, "interface": "sim0",
    });
    lab.services.fabrics.create_fabric(operator, request(body)?).await?;
    for (name, display_name, reference, vendor) in IMAGES {
        let body = json!({
            "name": name, "display_name": display_name, "reference": reference, "gpu_vendor": vendor,
            "command": ["sleep", "infinity"],
        });
        catalog.create_image(operator, request(body)?).await?;
    }
    let ubuntu = "ubuntu".parse()?;
    catalog.update_image(operator, &ubuntu, request(json!({ "reference": "ubuntu:24.04" }))?).await?;
    catalog
        .withdraw_image_version(
            operator,
            &ubuntu,
            1,
            request(json!({ "reason": "It gets no more security updates." }))?,
        )
        .await?;
    let whole = OFFERINGS.map(|(model, gpus, amount)| {
        let pools: Vec<_> = POOLS.iter().filter(|pool| pool.gpu.1 == model).collect();
        let body = json!({
            "name": format!("{model}-{gpus}x"), "display_name": format!("{gpus} × {}", model.to_uppercase()),
            "isolation": if gpus == 8 { "dedicated_node" } else { "whole_gpu" },
            "gpus": gpus, "cpus": 22 * gpus, "memory_gib": 240 * gpus,
            "default_image": if pools[0].gpu.0 == Amd { "pytorch-rocm" } else { "pytorch-cuda" },
            "pools": pools.iter().map(|pool| pool.name).collect::<Vec<_>>(),
        });
        (body, amount)
    });
    let slice = json!({
        "name": "a100-3g", "display_name": "A100 slice, 40 GB", "isolation": "mig", "mig_profile": "3g.40gb",
        "gpus": 1, "cpus": 10, "memory_gib": 120, "default_image": "pytorch-cuda", "pools": ["us-a100"],
    });
    for (body, amount) in whole.into_iter().chain([(slice, "0.70")]) {
        let offering = catalog.create_offering(operator, request(body)?).await?.id.into();
        for (purchase, percent) in PURCHASES {
            let amount = amount.parse::<Amount>()?.percent(percent.parse()?).rounded(2);
            let price = json!({ "purchase": purchase, "amount": amount, "unit": "gpu_hour" });
            catalog.create_price(operator, &offering, request(price)?).await?;
        }
    }
    lab.stock_cpu_offering(operator, &["us-h100", "eu-h100"]).await?;
    for (name, region, holds_homes, amount) in STORAGE {
        lab.stock_storage(operator, name, region, holds_homes, amount).await?;
    }
    lab.accept_simulation(operator).await
}
