//! A program with a bolt of its own, and all of Gale's command line.
//!
//! `echo hello | cargo run --example own_components -- run examples/shout.yaml`

use gale::engine::{Bolt, Output, Registry, Result, Tuple};

struct Shout {
    ending: String,
}

impl Bolt for Shout {
    fn execute(&mut self, tuple: &Tuple, out: &mut Output) -> Result {
        out.emit([tuple.str(0)?.to_uppercase() + &self.ending]);
        Ok(())
    }
}

fn main() -> std::process::ExitCode {
    let mut registry = Registry::default();
    registry.bolt("Shout", |context| Ok(Shout { ending: context.args()? })).emits("Shout", ["line"]);
    gale::main(registry)
}
