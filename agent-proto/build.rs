//! Generates the messages, the client and the server. It needs no `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let descriptors = protox::compile(["berth/agent/v1/agent.proto"], ["proto"])?;
    Ok(tonic_prost_build::configure().codec_path("crate::codec::Frugal").compile_fds(descriptors)?)
}
