//! Generates the gRPC code, without `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let descriptors = protox::compile(["gale.proto"], ["proto"])?;
    Ok(tonic_prost_build::configure().bytes(".").compile_fds(descriptors)?)
}
